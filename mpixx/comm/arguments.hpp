// The types that say what each argument of a native call is, so that no two can change places.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <utility>
#include <vector>

#include "mpixx/comm/detail/labels.hpp"
#include "mpixx/comm/status.hpp"
#include "mpixx/detail/misuse.hpp"
#include "mpixx/detail/standard_library.hpp"
#include "mpixx/type/detail/type_kind.hpp"

namespace mpixx {

// NOLINTBEGIN(google-explicit-constructor): see `mistaken_label`.

/// A destination: a rank or `proc_null`.
struct to : detail::label {
  template <detail::label_number Number>
  constexpr explicit to(Number number) noexcept : rank{detail::label_value(number)} {}
  template <detail::mistaken_label Wrong>
  constexpr to(Wrong /*wrong*/) noexcept {
    misuse::no_destination<Wrong>();
  }

  int rank = undefined;
};

/// A source: a rank, `any_source` or `proc_null`.
struct from : detail::label {
  template <detail::label_number Number>
  constexpr explicit from(Number number) noexcept : rank{detail::label_value(number)} {}
  template <detail::mistaken_label Wrong>
  constexpr from(Wrong /*wrong*/) noexcept {
    misuse::no_source<Wrong>();
  }

  int rank = undefined;
};

/// The root of a collective. In an intercommunicator: a remote rank, `this_root` or `proc_null`.
struct root : detail::label {
  template <detail::label_number Number>
  constexpr explicit root(Number number) noexcept : rank{detail::label_value(number)} {}
  template <detail::mistaken_label Wrong>
  constexpr root(Wrong /*wrong*/) noexcept {
    misuse::no_root<Wrong>();
  }

  int rank = undefined;
};

/// A number or an enumerator from 0 to `largest_tag`, or on a receive `any_tag`.
struct tag : detail::label {
  template <detail::label_number Number>
  constexpr explicit tag(Number number) noexcept : value{detail::label_value(number)} {}
  template <detail::mistaken_label Wrong>
  constexpr tag(Wrong /*wrong*/) noexcept {
    misuse::no_tag<Wrong>();
  }

  int value = undefined;
};

// NOLINTEND(google-explicit-constructor)

/// In a window, the index of an element in the target's part; in a dynamic one, what `attach`
/// returned there, plus a number of elements. In a file, an offset in the elements of its view,
/// which at first are bytes.
struct at : detail::label {
  at() = default;
  template <std::integral Number>
  constexpr explicit at(Number number) noexcept : index{static_cast<std::int64_t>(number)} {}

  std::int64_t index = 0;
};

template <>
struct type_map<at> {
  template <std::same_as<at> At>
  static constexpr auto members(const At& position) {
    return std::tie(position.index);
  }
};

/// A value with the status of its message. Any call that returns a `T` that it received also gives
/// a `with_status<T>`: `auto [job, status] = comm.receive<with_status<task>>(from{any_source})`.
template <class T>
struct with_status {
  T value;
  mpixx::status status;
};

/// Asks for a collective's result as its return value. This is the default.
struct by_value_t {};
inline constexpr by_value_t by_value{};

/// Asks that a collective's result replace its input, as MPI_IN_PLACE does.
struct in_place_t {};
inline constexpr in_place_t in_place{};

/// Asks that a collective's result go to the caller's storage, which is never resized.
template <class Storage>
struct into {
  explicit into(Storage&& given) : storage{std::forward<Storage>(given)} {}

  Storage storage;
};
template <class Storage>
into(Storage&&) -> into<Storage>;

// GCC 12 wrongly warns, in the program's own build, where it moves an empty optional of this class.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

/// How many elements belong to each rank, and where they start. Unless displacements are given,
/// each rank's elements follow those of the rank before.
class counts {
 public:
  /// Empty counts serve on a rank where they do not matter.
  counts() = default;
  template <class Later = void>
  counts(std::initializer_list<detail::when_used<std::int64_t, Later>> sizes) : sizes_{sizes} {}
  template <std::ranges::input_range Sizes>
  explicit counts(Sizes&& sizes) : sizes_{listed(sizes)} {}
  template <std::ranges::input_range Sizes, std::ranges::input_range Displacements>
  counts(Sizes&& sizes, Displacements&& displacements)
      : sizes_{listed(sizes)}, displacements_{listed(displacements)} {}

  /// The number of elements of each rank.
  [[nodiscard]] std::span<const std::int64_t> sizes() const noexcept {
    return {sizes_.data(), sizes_.size()};
  }
  /// The index of each rank's first element. It is empty unless displacements were given.
  [[nodiscard]] std::span<const std::int64_t> displacements() const noexcept {
    return {displacements_.data(), displacements_.size()};
  }

 private:
  template <class Numbers>
  static detail::unchecked::vector<std::int64_t> listed(Numbers& numbers) {
    detail::unchecked::vector<std::int64_t> result;
    if constexpr (std::ranges::sized_range<Numbers&>) result.reserve(std::ranges::size(numbers));
    for (const auto number : numbers) result.push_back(static_cast<std::int64_t>(number));
    return result;
  }

  detail::unchecked::vector<std::int64_t> sizes_;
  detail::unchecked::vector<std::int64_t> displacements_;
};

#pragma GCC diagnostic pop

/// What a `v` collective returns: a vector of all that arrived, which knows who sent what.
template <class T>
class gathered : public std::vector<T> {
 public:
  gathered() = default;
  explicit gathered(const counts& parts) {
    std::int64_t next = 0;
    for (const std::int64_t size : parts.sizes()) {
      if (parts_.size() < parts.displacements().size()) next = parts.displacements()[parts_.size()];
      parts_.push_back({next, size});
      next += size;
    }
  }

  /// The number of parts.
  [[nodiscard]] int parts() const noexcept { return static_cast<int>(parts_.size()); }
  /// Gives one rank's elements, which are valid until the vector's size changes. For an invalid
  /// rank it throws `std::out_of_range`.
  [[nodiscard]] std::span<const T> part(int rank) const {
    const auto [first, size] = parts_.at(static_cast<std::size_t>(rank));
    return {this->data() + first, static_cast<std::size_t>(size)};
  }

 private:
  struct bounds {
    std::int64_t first;
    std::int64_t size;
  };

  std::vector<bounds> parts_;
};

template <class T>
inline constexpr bool detail::adds_only_bookkeeping<gathered<T>> = true;

}  // namespace mpixx
