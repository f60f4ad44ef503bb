// Compares the type signatures of two C++ types at compile time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "mpixx/type/transmittable.hpp"

namespace mpixx::detail {

/// Consecutive numbers of one predefined type.
struct number_run {
  predefined type;
  std::int64_t count;
  friend bool operator==(const number_run&, const number_run&) = default;
};

constexpr void add_run(unchecked::vector<number_run>& runs, number_run added) {
  if (sizeof(long) == sizeof(long long)) {
    if (added.type == predefined::long_long) added.type = predefined::long_;
    if (added.type == predefined::unsigned_long_long) added.type = predefined::unsigned_long;
  }
  if (!runs.empty() && runs.back().type == added.type) {
    runs.back().count += added.count;
  } else if (added.count != 0) {
    runs.push_back(added);
  }
}

template <class T>
constexpr void add_numbers(unchecked::vector<number_run>& runs, std::int64_t repeats) {
  if constexpr (of_kind<T, type_kind::number>) {
    add_run(runs, {*predefined_of<T>(), repeats});
  } else if constexpr (fixed_array<T>) {
    add_numbers<typename array_traits<T>::item>(runs, repeats * array_traits<T>::length);
  } else {
    unchecked::vector<number_run> one;
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      (add_numbers<member_type<T, Index>>(one, 1), ...);
    }(std::make_index_sequence<member_count<T>>{});
    if (one.size() == 1) return add_run(runs, {one[0].type, one[0].count * repeats});
    for (; repeats != 0; --repeats) {
      for (const number_run& each : one) add_run(runs, each);
    }
  }
}

/// Whether elements that were sent as `Sent` keep their values in storage of `Stored`: both are
/// made of the same numbers, in the same order. `void` stands for a `typed_span`.
template <class Sent, class Stored>
constexpr bool same_elements() {
  if constexpr (std::is_same_v<Sent, Stored> || !transmittable<Sent> || !transmittable<Stored>) {
    return true;
  } else if constexpr (fixed_array<Sent>) {
    return same_elements<typename array_traits<Sent>::item, Stored>();
  } else if constexpr (fixed_array<Stored>) {
    return same_elements<Sent, typename array_traits<Stored>::item>();
  } else {
    unchecked::vector<number_run> sent;
    unchecked::vector<number_run> stored;
    add_numbers<Sent>(sent, 1);
    add_numbers<Stored>(stored, 1);
    return sent.size() == 1 && stored.size() == 1 ? sent[0].type == stored[0].type : sent == stored;
  }
}

template <class Sent, class Stored>
constexpr auto check_same_elements() noexcept {
  static_assert(same_elements<Sent, Stored>(),
                "mpixx: the result's storage has another element type than the data, and nothing "
                "is converted. Convert the data first");
}

}  // namespace mpixx::detail
