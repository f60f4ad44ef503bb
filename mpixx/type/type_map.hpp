// How a program says which members of a class travel.
#pragma once

namespace mpixx {

/// The customisation point for a class that is not an aggregate, or of which only a part travels:
///
///     template <> struct mpixx::type_map<body> {
///       static constexpr auto members(const body& b) { return std::tie(b.mass, b.position); }
///     };
template <class T>
struct type_map {
  using is_not_specialised = void;
};

}  // namespace mpixx
