// Chooses between standalone Asio and Boost's, whose headers cannot meet in one source file.
//
// Each has a struct with the names that we use of it, and the rest of this folder is written over
// such a struct. standalone.hpp and ../boost.hpp define them.
#pragma once

#include <concepts>
#include <type_traits>

namespace mpixx::detail {

struct standalone_asio;
struct boost_asio;

template <class Property, class Asio>
concept property_of = std::same_as<Property, typename Asio::context> ||
                      std::same_as<Property, typename Asio::blocking> ||
                      std::same_as<Property, typename Asio::blocking::never_t> ||
                      std::same_as<Property, typename Asio::blocking::possibly_t> ||
                      std::same_as<Property, typename Asio::outstanding_work> ||
                      std::same_as<Property, typename Asio::outstanding_work::tracked_t> ||
                      std::same_as<Property, typename Asio::outstanding_work::untracked_t>;

/// Each library specialises this for its properties of executors, and derives it from its struct.
template <class Property>
struct asio_of {};

/// `Token` only puts the choice off until a call is made, when one of the two has been defined.
template <class Token, class Standalone = standalone_asio>
    struct asio_for : std::conditional < requires {
  sizeof(Standalone);
}, Standalone, boost_asio>{};

}  // namespace mpixx::detail
