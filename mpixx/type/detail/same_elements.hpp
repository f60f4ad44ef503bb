// Compares the type signatures of two C++ types at compile time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "mpixx/detail/misuse.hpp"
#include "mpixx/type/transmittable.hpp"

namespace mpixx::detail {

/// Consecutive numbers of one predefined type.
struct number_run {
  predefined type;
  std::int64_t count;
  const void* owner = nullptr;  ///< Identifies the class, if these are its bytes.
  friend bool operator==(const number_run&, const number_run&) = default;
};

template <class T>
inline constexpr char identity_of = 0;

template <class Runs>
constexpr void add_run(Runs& runs, number_run added) {
  if (sizeof(long) == sizeof(long long)) {
    if (added.type == predefined::long_long) added.type = predefined::long_;
    if (added.type == predefined::unsigned_long_long) added.type = predefined::unsigned_long;
  }
  if (!runs.empty() && runs.back().type == added.type && runs.back().owner == added.owner) {
    runs.back().count += added.count;
  } else if (added.count != 0) {
    runs.push_back(added);
  }
}

template <class T, class Runs>
constexpr void add_numbers(Runs& runs, std::int64_t repeats) {
  if constexpr (of_kind<T, type_kind::number>) {
    add_run(runs, {*predefined_of<T>(), repeats});
  } else if constexpr (of_kind<T, type_kind::bytes>) {
    add_run(runs, {predefined::byte, repeats, &identity_of<T>});
  } else if constexpr (fixed_array<T>) {
    add_numbers<typename array_traits<T>::item>(runs, repeats * array_traits<T>::length);
  } else {
    Runs one;
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      (add_numbers<member_type<T, Index>>(one, 1), ...);
    }(std::make_index_sequence<member_count<T>>{});
    if (one.size() == 1) return add_run(runs, {one[0].type, one[0].count * repeats, one[0].owner});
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
    unchecked::vector<when_used<number_run, Sent>> sent;
    decltype(sent) stored;
    add_numbers<Sent>(sent, 1);
    add_numbers<Stored>(stored, 1);
    if (sent.size() == 1 && stored.size() == 1) sent[0].count = stored[0].count;
    return sent == stored;
  }
}

template <class Sent, class Stored>
constexpr auto check_same_elements() noexcept {
  if constexpr (!same_elements<Sent, Stored>()) misuse::other_elements<Sent, Stored>();
}

}  // namespace mpixx::detail
