// The constructors that list blocks, and commit.
#include <initializer_list>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/derived_type.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx {
namespace {

using detail::fail;
using detail::finish_type;
using detail::start_type;
using counts = datatype::counts;

/// `arguments` are the count, the block length and the stride.
datatype strided(detail::constructor_call arguments, std::int64_t stride_unit) {
  auto type = start_type(std::move(arguments));
  const counts numbers = type->arguments.numbers;
  type->blocks.count = numbers[0];
  type->blocks.lengths = numbers.subspan(1, 1);
  type->blocks.unit = numbers[0] > 1 ? detail::checked_product(numbers[2], stride_unit) : 0;
  return finish_type(std::move(type));
}

datatype listed(detail::constructor_call arguments, counts lengths, counts displacements,
                std::int64_t unit) {
  auto& numbers = arguments.numbers;
  numbers.reserve(1 + lengths.size() + displacements.size());
  numbers.push_back(std::ssize(displacements));
  numbers.insert(numbers.end(), lengths.begin(), lengths.end());
  numbers.insert(numbers.end(), displacements.begin(), displacements.end());

  auto type = start_type(std::move(arguments));
  const counts kept = type->arguments.numbers;
  type->blocks.count = kept[0];
  type->blocks.lengths = kept.subspan(1, lengths.size());
  type->blocks.displacements = kept.last(displacements.size());
  type->blocks.unit = unit;
  return finish_type(std::move(type));
}

void check_one_each(const char* what, std::size_t given, counts displacements) {
  if (given != displacements.size()) {
    fail(errc::arg, "{} {} were given for {} displacements", given, what, displacements.size());
  }
}

}  // namespace

datatype datatype::contiguous(std::int64_t count, const datatype& old, count_form form) {
  auto type = start_type({combiner::contiguous, form, {count}, {old}});
  type->blocks.count = count;
  type->blocks.unit = old.extent();
  return finish_type(std::move(type));
}

datatype datatype::vector(std::int64_t count, std::int64_t block_length, std::int64_t stride,
                          const datatype& old, count_form form) {
  return strided({combiner::vector, form, {count, block_length, stride}, {old}}, old.extent());
}

datatype datatype::hvector(std::int64_t count, std::int64_t block_length, std::int64_t stride,
                           const datatype& old, count_form form) {
  return strided({combiner::hvector, form, {count, block_length, stride}, {old}}, 1);
}

datatype datatype::indexed(counts block_lengths, counts displacements, const datatype& old,
                           count_form form) {
  check_one_each("block lengths", block_lengths.size(), displacements);
  return listed({combiner::indexed, form, {}, {old}}, block_lengths, displacements, old.extent());
}

datatype datatype::hindexed(counts block_lengths, counts displacements, const datatype& old,
                            count_form form) {
  check_one_each("block lengths", block_lengths.size(), displacements);
  return listed({combiner::hindexed, form, {}, {old}}, block_lengths, displacements, 1);
}

datatype datatype::indexed_block(std::int64_t block_length, counts displacements,
                                 const datatype& old, count_form form) {
  return listed({combiner::indexed_block, form, {}, {old}}, {&block_length, 1}, displacements,
                old.extent());
}

datatype datatype::hindexed_block(std::int64_t block_length, counts displacements,
                                  const datatype& old, count_form form) {
  return listed({combiner::hindexed_block, form, {}, {old}}, {&block_length, 1}, displacements, 1);
}

datatype datatype::structure(counts block_lengths, counts displacements,
                             std::span<const datatype> types, count_form form) {
  check_one_each("block lengths", block_lengths.size(), displacements);
  check_one_each("datatypes", types.size(), displacements);
  return listed({combiner::struct_, form, {}, {types.begin(), types.end()}}, block_lengths,
                displacements, 1);
}

datatype datatype::resized(const datatype& old, std::int64_t lower_bound, std::int64_t extent,
                           count_form form) {
  return finish_type(start_type({combiner::resized, form, {lower_bound, extent}, {old}}),
                     detail::bounds::of(lower_bound, extent));
}

datatype datatype::duplicate() const {
  const auto type = start_type({combiner::dup, count_form::plain, {}, {*this}});
  datatype copy = finish_type(type);
  if (committed()) {
    if (!state_->named) type->nodes = detail::as_derived(*state_).nodes;
    detail::adopt_layout(*type, state_->layout);
  }
  return copy;
}

const datatype& datatype::commit() const {
  if (state_->named) return *this;
  auto& type = static_cast<detail::derived_type&>(*state_);
  const std::scoped_lock lock{type.mutex};
  if (!type.committed) detail::build_layout(type);
  return *this;
}

}  // namespace mpixx
