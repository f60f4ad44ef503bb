// Checks and converts the arguments that are numbers, addresses, strings or arrays of numbers.
//
// An entry point passes each argument to the function that its direction and kind name, such as
// `in::count`, and the row's body sees the result. An output is an object that the body assigns to.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::capi {

using namespace detail;  // NOLINT(google-build-using-namespace): the façade is over the internals.

/// What the program passed, with the parameter's name for messages.
template <class T>
struct argument {
  T value;
  const char* name;
};
template <class T>
argument(T, const char*) -> argument<T>;

[[noreturn, gnu::cold]] void fail_null(const char* parameter);
[[noreturn, gnu::cold]] void fail_negative(errc error_class, const char* parameter,
                                           std::int64_t value);

template <class T>
[[gnu::always_inline]] inline T* not_null(argument<T*> given) {
  if (given.value == nullptr) [[unlikely]] {
    fail_null(given.name);
  }
  return given.value;
}

template <class T>
[[gnu::always_inline]] inline T not_negative(argument<T> given, errc error_class) {
  if (given.value < 0) [[unlikely]] {
    fail_negative(error_class, given.name, given.value);
  }
  return given.value;
}

/// Converts an array, whose address may be null if it is empty.
template <class T>
[[gnu::always_inline]] inline std::span<T> elements(argument<T*> given, std::int64_t length) {
  return {length > 0 ? not_null(given) : given.value, static_cast<std::size_t>(length)};
}

/// Converts an argument only where it is significant.
template <class Convert>
[[gnu::always_inline]] inline auto only_if(bool significant, Convert convert) {
  using result = std::remove_cvref_t<decltype(convert())>;
  return significant ? result{convert()} : result{};
}

/// Writes as many values as there is room for.
inline void write_first(std::span<const int> values, std::span<int> to) noexcept {
  std::ranges::copy(values.first(std::min(values.size(), to.size())), to.begin());
}
/// Writes `text`, cut to `capacity` bytes with its terminator, and returns the length written.
int write_string(std::string_view text, char* to, std::size_t capacity);

/// A result that is MPI_UNDEFINED if there is none, or if its parameter is too narrow for it.
template <class T>
class number_output {
 public:
  explicit number_output(T* to) noexcept : to_{to} {}
  void operator=(std::optional<std::int64_t> value) const noexcept {
    *to_ = value && std::in_range<T>(*value) ? static_cast<T>(*value) : MPI_UNDEFINED;
  }

 private:
  T* to_;
};

/// A string of the program's, with the room that the standard says it has.
struct string_output {
  // NOLINTNEXTLINE(modernize-use-nodiscard): not every call reports the length.
  int write(std::string_view text) const { return write_string(text, to, capacity); }

  char* to;
  std::size_t capacity;
};

/// Stands in the `int` form for a parameter that only the large form has.
struct absent {
  void operator=(std::int64_t /*discarded*/) const noexcept {}
  // NOLINTNEXTLINE(google-explicit-constructor): it is an array with no room.
  operator std::span<std::int64_t>() const noexcept { return {}; }
};

namespace in {

template <class T>
[[gnu::always_inline]] inline T value(argument<T> given) noexcept {
  return given.value;
}
template <class T>
[[gnu::always_inline]] inline T count(argument<T> given) {
  return not_negative(given, errc::count);
}
template <class T>
T length(argument<T> given) {
  return not_negative(given, errc::arg);
}
template <class T>
T* pointer(argument<T*> given) {
  return not_null(given);
}
inline bool logical(argument<int> given) noexcept { return given.value != 0; }
inline std::string_view string(argument<const char*> given) { return not_null(given); }
/// A string that must fit `capacity` bytes with its terminator.
std::string_view string(argument<const char*> given, std::size_t capacity);
std::vector<std::string> argv(argument<char**> given, int count);

inline std::optional<int> optional(argument<int> given) noexcept {
  return given.value == MPI_UNDEFINED ? std::nullopt : std::optional{given.value};
}

template <class T>
std::span<T> value_array(argument<T*> given, std::int64_t length) {
  return elements(given, length);
}

/// The core counts in 64 bits, so the `int` forms copy their arrays.
inline std::span<const std::int64_t> count_array(argument<const std::int64_t*> given,
                                                 std::int64_t length) {
  return elements(given, length);
}
std::vector<std::int64_t> count_array(argument<const int*> given, std::int64_t length);

template <class T>
T displacement(argument<T> given) noexcept {
  return given.value;
}
template <class T>
auto displacement_array(argument<const T*> given, std::int64_t length) {
  return count_array(given, length);
}

}  // namespace in

namespace out {

template <class T>
[[gnu::always_inline]] inline T& value(argument<T*> given) {
  return *not_null(given);
}
inline int& logical(argument<int*> given) { return value(given); }

template <class T>
number_output<T> count(argument<T*> given) {
  return number_output{not_null(given)};
}

inline string_output string(argument<char*> given, std::size_t capacity) {
  return {capacity > 0 ? not_null(given) : given.value, capacity};
}

/// The standard declares these `void*`, although they point to a pointer.
inline void*& pointer_to_address(argument<void*> given) {
  return *static_cast<void**>(not_null(given));
}

inline std::span<std::int64_t> count_array(argument<std::int64_t*> given, std::int64_t length) {
  return elements(given, length);
}

using in::pointer;
using in::value_array;

}  // namespace out

namespace inout {

template <class T>
T& displacement(argument<T*> given) {
  return *not_null(given);
}
inline int& length(argument<int*> given) {
  not_negative(argument{*not_null(given), given.name}, errc::arg);
  return *given.value;
}

using out::value;
using out::value_array;

}  // namespace inout

}  // namespace mpixx::capi
