// Moves the plain parts of nested data.
#include "mpixx/type/nested.hpp"

#include "mpixx/base/fail.hpp"
#include "mpixx/type/copy.hpp"

namespace mpixx::detail {

void append(byte_vector& bytes, const buffer& data) {
  if (data.size == 0) return;
  if (data.is_host_run()) {
    bytes.insert(bytes.end(), data.first(), data.first() + data.size);
  } else {
    bytes.resize(bytes.size() + data.size);
    pack(data, 0, std::span{bytes}.last(data.size));
  }
}

void decoder::fill(const buffer& data) {
  expect(data.size <= rest_.size());
  unpack(rest_.first(data.size), data, 0);
  rest_ = rest_.subspan(data.size);
}

void decoder::expect(bool as_expected) {
  if (as_expected) return;
  fail(errc::type,
       "what arrived is not the nested data that this call receives\n"
       "  receive the type that was sent");
}

}  // namespace mpixx::detail
