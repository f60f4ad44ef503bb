// Translates between the ABI's integer constants and the core's values.
//
// Where the two agree, as they do in the standard ABI, the compiler reduces this to nothing.
#pragma once

#include <initializer_list>
#include <utility>
#include <vector>

#include "capi/convert/arguments.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx::capi {

/// Each of the ABI's constants for something, with the core's value.
template <class Value>
using choices = std::initializer_list<std::pair<int, Value>>;

template <class Value>
Value choose(argument<int> given, choices<Value> known, const char* expected,
             errc error_class = errc::arg) {
  for (const auto& [constant, value] : known) {
    if (constant == given.value) return value;
  }
  fail(error_class, "{} is {}, but must be {}", given.name, given.value, expected);
}

/// Translates a set of the ABI's bits, of which any may be set, to the core's.
inline int choose_bits(argument<int> given, choices<int> known, const char* expected,
                       errc error_class) {
  int unknown = given.value;
  int bits = 0;
  for (const auto& [constant, bit] : known) {
    if ((unknown & constant) != 0) bits |= bit;
    unknown &= ~constant;
  }
  if (unknown == 0) return bits;
  fail(error_class, "{} is {}, but must be {} joined by |", given.name, given.value, expected);
}

constexpr int rank_constant(int rank) noexcept {
  if (rank == any_source) return MPI_ANY_SOURCE;
  if (rank == proc_null) return MPI_PROC_NULL;
  return rank == undefined ? MPI_UNDEFINED : rank;
}
constexpr int tag_constant(int tag) noexcept { return tag == any_tag ? MPI_ANY_TAG : tag; }

int constant_of(combiner value) noexcept;
int constant_of(likeness value) noexcept;
int constant_of(thread_level value) noexcept;

/// A split type. One beyond the standard's names its `resource` itself, in place of a hint.
struct split_request {
  split_kind kind;
  std::string_view resource;
};

namespace in {

constexpr int rank(argument<int> given) noexcept {
  if (given.value == MPI_ANY_SOURCE) return any_source;
  if (given.value == MPI_PROC_NULL) return proc_null;
  if (given.value == MPI_ROOT) return this_root;
  // A number that is special only to the core is no rank.
  return given.value == this_root || given.value == proc_null ? this_root - 1 : given.value;
}
constexpr int tag(argument<int> given) noexcept {
  if (given.value == MPI_ANY_TAG) return any_tag;
  return given.value == any_tag ? MPI_ANY_TAG : given.value;
}

array_order order(argument<int> given);
split_request split_type(argument<int> given);
type_class typeclass(argument<int> given);
mpixx::thread_level thread_level(argument<int> given);
std::vector<distribution> distribution_array(argument<const int*> given, int length);
std::vector<int> block_size_array(argument<const int*> given, int length);
std::vector<rank_range> ranges(argument<int (*)[3]> given, int length);

}  // namespace in
}  // namespace mpixx::capi
