// What the labels of ranks and tags have in common.
#pragma once

#include <concepts>
#include <type_traits>
#include <utility>
#include "mpixx/comm/status.hpp"

namespace mpixx::detail {

struct label {};

template <class Number>
concept label_number = std::integral<Number> || std::is_enum_v<Number>;

/// What a caller may write by mistake where a label belongs. Labels convert from these only so
/// that the compiler's first words are ours.
template <class Wrong>
concept mistaken_label = label_number<Wrong> || std::derived_from<Wrong, label>;

/// A number that does not fit must not wrap round to a valid rank or tag.
template <class Number>
constexpr int label_value(Number number) noexcept {
  if constexpr (std::is_enum_v<Number>) {
    return label_value(static_cast<std::underlying_type_t<Number>>(number));
  } else {
    return std::in_range<int>(+number) ? static_cast<int>(number) : undefined;
  }
}

}  // namespace mpixx::detail
