// Moves the plain parts of nested data.
#include "mpixx/type/detail/nested.hpp"

#include <fmt/ranges.h>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

void refuse_resize(std::size_t wanted, std::size_t size) {
  fail(errc::truncate, "{} elements arrive, but the container has {} after its resize", wanted,
       size);
}

void decoder::fill(const buffer& data) {
  expect(data.size <= rest_.size());
  unpack(rest_.first(data.size), data, 0);
  rest_ = rest_.subspan(data.size);
}

void decoder::refuse_shape(std::span<const std::size_t> sent, std::span<const std::size_t> stored) {
  fail(errc::truncate,
       "an array of {} elements arrives, but its storage has {} and cannot be resized to that\n"
       "  receive into storage of the same shape",
       fmt::to_string(fmt::join(sent, " by ")), fmt::to_string(fmt::join(stored, " by ")));
}

void decoder::expect(bool as_expected) {
  if (as_expected) return;
  fail(errc::type,
       "what arrived is not the nested data that this call receives\n"
       "  receive the type that was sent");
}

}  // namespace mpixx::detail
