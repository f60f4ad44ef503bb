// Reports a constructor's arguments back, as MPI_Type_get_envelope and MPI_Type_get_contents do.
#include <algorithm>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx {
namespace {

using detail::constructor_call;
using detail::fail;

/// A constructor's numbers are integers, then addresses or large counts, then integers again.
struct division {
  datatype::counts before;
  datatype::counts wide;
  datatype::counts after;
  bool large = false;  ///< Whether the wide values are large counts, or else addresses.
};

division divide(datatype::counts numbers, std::size_t from, std::size_t length, bool large) {
  return {numbers.first(from), numbers.subspan(from, length), numbers.subspan(from + length),
          large};
}

division divide_plain(const constructor_call& arguments) {
  const auto& numbers = arguments.numbers;
  const auto ending_in = [&](std::size_t addresses) {
    return divide(numbers, numbers.size() - addresses, addresses, false);
  };
  switch (arguments.combiner) {
    case combiner::hvector:
      return ending_in(1);
    case combiner::resized:
      return ending_in(2);
    case combiner::hindexed:
    case combiner::hindexed_block:
    case combiner::struct_:
      return ending_in(numbers[0]);
    default:
      return ending_in(0);
  }
}

division divide_large(const constructor_call& arguments) {
  const auto& numbers = arguments.numbers;
  switch (arguments.combiner) {
    case combiner::subarray:
      return divide(numbers, 1, 3 * numbers[0], true);
    case combiner::darray:
      return divide(numbers, 3, numbers[2], true);
    default:
      return divide(numbers, 0, numbers.size(), true);
  }
}

/// Divides the arguments for a query. Counts that exceed an `int` always count as large.
division divide(const constructor_call& arguments, count_form query) {
  if (arguments.form == count_form::plain) {
    const division plain = divide_plain(arguments);
    if (std::ranges::all_of(plain.before, std::in_range<int, std::int64_t>)) return plain;
  }
  if (query == count_form::plain) {
    fail(errc::type,
         "the datatype was made with large counts\n"
         "  use MPI_Type_get_envelope_c and MPI_Type_get_contents_c");
  }
  return divide_large(arguments);
}

}  // namespace

type_envelope datatype::envelope(count_form form) const {
  if (state_->named) return {};
  const constructor_call& arguments = detail::as_derived(*state_).arguments;
  const division parts = divide(arguments, form);
  return {.integers = std::ssize(parts.before) + std::ssize(parts.after),
          .addresses = parts.large ? 0 : std::ssize(parts.wide),
          .large_counts = parts.large ? std::ssize(parts.wide) : 0,
          .datatypes = std::ssize(arguments.types),
          .combiner = arguments.combiner};
}

type_contents datatype::contents(count_form form) const {
  if (state_->named) {
    fail(errc::type,
         "{} is a named type, which has no contents\n"
         "  check for MPI_COMBINER_NAMED with MPI_Type_get_envelope first",
         detail::description_of(*state_));
  }
  const constructor_call& arguments = detail::as_derived(*state_).arguments;
  const division parts = divide(arguments, form);
  type_contents result;
  result.integers.assign(parts.before.begin(), parts.before.end());
  result.integers.insert(result.integers.end(), parts.after.begin(), parts.after.end());
  auto& wide = parts.large ? result.large_counts : result.addresses;
  wide.assign(parts.wide.begin(), parts.wide.end());
  result.datatypes = arguments.types;
  return result;
}

}  // namespace mpixx
