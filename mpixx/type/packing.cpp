// MPI_Pack and its relatives, with their checks.
#include "mpixx/type/packing.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "mpixx/base/fail.hpp"
#include "mpixx/type/copy.hpp"
#include "mpixx/type/external32.hpp"
#include "mpixx/type/signature.hpp"

namespace mpixx::detail {
namespace {

constexpr std::int64_t bounce_bytes = 4096;

std::int64_t size_of(std::int64_t count, std::int64_t each) {
  if (count < 0) fail(errc::count, "count {} is negative", count);
  std::int64_t bytes = 0;
  if (__builtin_mul_overflow(count, each, &bytes)) {
    fail(errc::count, "{} elements of {} bytes each overflow a 64-bit size", count, each);
  }
  return bytes;
}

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

/// Calls `step(basic, native, offset, external_offset)` for pieces of the stream that have one
/// basic type. `native` is scratch space of the piece's size.
template <class Step>
void in_uniform_pieces(const buffer& data, Step step) {
  std::array<std::byte, bounce_bytes> bounce{};
  std::size_t offset = 0;
  std::size_t external_offset = 0;
  visit_signature(*data.type, data.count(), [&](predefined basic, std::int64_t count) {
    const type_state& type = state_of(basic);
    while (count != 0) {
      const std::int64_t taken = std::min(count, bounce_bytes / type.size);
      step(basic, std::span{bounce}.first(taken * type.size), offset, external_offset);
      offset += taken * type.size;
      external_offset += taken * external_size_of(type);
      count -= taken;
    }
  });
}

}  // namespace

std::int64_t packed_size(std::int64_t count, const type_state& type) {
  return size_of(count, type.size);
}

std::int64_t pack_at(const buffer& from, std::span<std::byte> packed, std::int64_t position) {
  const auto bytes = static_cast<std::int64_t>(from.size);
  copy(from, buffer_of_packed(part_at(packed, position, bytes)), from.size);
  return position + bytes;
}

std::int64_t unpack_at(std::span<const std::byte> packed, std::int64_t position, const buffer& to) {
  const auto bytes = static_cast<std::int64_t>(to.size);
  copy(buffer_of_packed(part_at(packed, position, bytes)), to, to.size);
  return position + bytes;
}

void check_external32(std::string_view representation) {
  if (representation != "external32") {
    fail(errc::unsupported_datarep,
         "data representation \"{}\" is not supported here\n  use \"external32\"", representation);
  }
}

std::int64_t external32_size(std::int64_t count, const type_state& type) {
  return size_of(count, external_size_of(type));
}

std::int64_t pack_external32(const buffer& from, std::span<std::byte> packed,
                             std::int64_t position) {
  auto external = part_at(packed, position, external32_size(from.count(), *from.type));
  const buffer target = buffer_of_packed(external);
  std::vector<std::byte> on_host(target.is_host_run() ? 0 : target.size);
  if (!on_host.empty()) external = on_host;
  in_uniform_pieces(from, [&](predefined basic, std::span<std::byte> native, std::size_t offset,
                              std::size_t external_offset) {
    pack(from, offset, native);
    to_external32(basic, native, &external[external_offset]);
  });
  unpack(on_host, target, 0);
  return position + std::ssize(external);
}

std::int64_t unpack_external32(std::span<const std::byte> packed, std::int64_t position,
                               const buffer& to) {
  auto external = part_at(packed, position, external32_size(to.count(), *to.type));
  const buffer source = buffer_of_packed(external);
  std::vector<std::byte> on_host(source.is_host_run() ? 0 : source.size);
  pack(source, 0, on_host);
  if (!on_host.empty()) external = on_host;
  in_uniform_pieces(to, [&](predefined basic, std::span<std::byte> native, std::size_t offset,
                            std::size_t external_offset) {
    from_external32(basic, &external[external_offset], native);
    unpack(native, to, offset);
  });
  return position + std::ssize(external);
}

}  // namespace mpixx::detail
