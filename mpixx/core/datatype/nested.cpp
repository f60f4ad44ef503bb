// Moves the plain parts of nested data.
#include "mpixx/type/detail/nested.hpp"

#include <string>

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
  const auto as_text = [](std::span<const std::size_t> extents) {
    std::string text;
    for (const std::size_t each : extents) {
      text.append(text.empty() ? "" : " by ").append(std::to_string(each));
    }
    return text;
  };
  fail(errc::truncate,
       "an array of {} elements arrives, but its storage has {} and cannot be resized to that\n"
       "  receive into storage of the same shape",
       as_text(sent), as_text(stored));
}

void decoder::expect(bool as_expected) {
  if (as_expected) return;
  fail(errc::type,
       "what arrived is not the nested data that this call receives\n"
       "  receive the type that was sent");
}

}  // namespace mpixx::detail
