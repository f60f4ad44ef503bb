// MPI_Pack and its relatives, with their checks.
#include "mpixx/core/datatype/copy/packing.hpp"

#include <algorithm>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/datatype/arithmetic.hpp"
#include "mpixx/core/datatype/copy/bounce.hpp"
#include "mpixx/core/datatype/copy/external32.hpp"
#include "mpixx/core/datatype/signature.hpp"

namespace mpixx::detail {
namespace {

template <class Byte>
std::span<Byte> part_at(std::span<Byte> packed, std::int64_t position, std::int64_t bytes) {
  if (position < 0 || position > std::ssize(packed)) {
    fail(errc::arg, "position {} is outside the packed buffer of {} bytes", position,
         packed.size());
  }
  if (bytes > std::ssize(packed) - position) {
    fail(errc::truncate,
         "the data takes {} bytes, but the packed buffer of {} bytes has only {} after position {}",
         bytes, packed.size(), std::ssize(packed) - position, position);
  }
  if (packed.data() == nullptr && bytes != 0)
    fail(errc::arg, "the packed buffer is a null pointer");
  return packed.subspan(position, bytes);
}

/// The program's packed bytes, which may be on a device like any others.
buffer buffer_of_packed(std::span<const std::byte> packed) {
  return {packed.data(), std::ssize(packed), byte_type()};
}

/// The first bytes of a stream, for work in many small pieces. Device memory is copied to the host
/// once, which saves a wait for the GPU on each piece.
class host_stream {
 public:
  host_stream(const buffer& original, std::size_t bytes)
      : original_{original}, held_(original.kind == memory_kind::host ? 0 : bytes) {}

  [[nodiscard]] buffer data() const noexcept {
    return held_.empty() ? original_ : buffer::of_bytes(held_.data(), held_.size());
  }
  void load() { pack(original_, 0, held_); }
  void store() const { unpack(held_, original_, 0); }

 private:
  buffer original_;
  std::vector<std::byte> held_;
};

/// Calls `step(basic, native, offset, external_offset)` for pieces of the stream's first `bytes`
/// bytes that have one basic type. `native` is scratch space of the piece's size.
template <class Step>
void in_uniform_pieces(const buffer& data, std::size_t bytes, Step step) {
  std::size_t offset = 0;
  std::size_t external_offset = 0;
  const auto visit = [&](predefined basic, std::int64_t count) {
    const type_state& type = state_of(basic);
    in_pieces(std::min<std::size_t>(count * type.size, bytes - offset), type.size, false,
              [&](std::size_t /*done*/, std::span<std::byte> native) {
                step(basic, native, offset, external_offset);
                offset += native.size();
                external_offset += native.size() / type.size * external_size_of(type);
              });
  };
  visit_signature(*data.type, data.count(), visit, static_cast<std::int64_t>(bytes));
}

}  // namespace

std::int64_t packed_size(std::int64_t count, const type_state& type) {
  return checked_size(count, type.size);
}

std::int64_t pack_at(const buffer& from, std::span<std::byte> packed, std::int64_t position) {
  const auto bytes = static_cast<std::int64_t>(from.size);
  copy(from, buffer_of_packed(part_at(packed, position, bytes)), from.size);
  return position + bytes;
}

std::int64_t unpack_at(std::span<const std::byte> packed, std::int64_t position, const buffer& to) {
  auto bytes = static_cast<std::int64_t>(to.size);
  if (const std::int64_t left = std::ssize(packed) - std::max<std::int64_t>(position, 0);
      left > 0 && left < bytes && left % to.type->size == 0) {
    tolerate("the count describes {} bytes, but the packed buffer has only {} left", bytes, left);
    bytes = left;
  }
  copy(buffer_of_packed(part_at(packed, position, bytes)), to, bytes);
  return position + bytes;
}

void check_external32(std::string_view representation) {
  if (representation == "EXTERNAL32") {
    tolerate("the data representation is spelt \"external32\"");
  } else if (representation != "external32") {
    fail(errc::unsupported_datarep,
         "data representation \"{}\" is not supported here\n  use \"external32\"", representation);
  }
}

std::int64_t external32_size(std::int64_t count, const type_state& type) {
  return checked_size(count, external_size_of(type));
}

std::int64_t pack_external32(const buffer& from, std::span<std::byte> packed,
                             std::int64_t position) {
  const auto external = part_at(packed, position, external32_size(from.count(), *from.type));
  host_stream source{from, from.size};
  const host_stream target{buffer_of_packed(external), external.size()};
  source.load();
  in_uniform_pieces(from, from.size,
                    [&](predefined basic, std::span<std::byte> native, std::size_t offset,
                        std::size_t external_offset) {
                      pack(source.data(), offset, native);
                      to_external32(basic, native, target.data().first() + external_offset);
                    });
  target.store();
  return position + std::ssize(external);
}

std::int64_t unpack_external32(std::span<const std::byte> packed, std::int64_t position,
                               const buffer& to) {
  const auto external = part_at(packed, position, external32_size(to.count(), *to.type));
  host_stream source{buffer_of_packed(external), external.size()};
  source.load();
  fill_from_external32(source.data().first(), to, to.size);
  return position + std::ssize(external);
}

void fill_from_external32(const std::byte* external, const buffer& to, std::size_t bytes) {
  const host_stream target{to, bytes};
  in_uniform_pieces(to, bytes,
                    [&](predefined basic, std::span<std::byte> native, std::size_t offset,
                        std::size_t external_offset) {
                      from_external32(basic, external + external_offset, native);
                      unpack(native, target.data(), offset);
                    });
  target.store();
}

}  // namespace mpixx::detail
