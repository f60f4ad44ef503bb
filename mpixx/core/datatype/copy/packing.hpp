// MPI_Pack, MPI_Unpack and their external32 forms.
//
// Each call starts at `position` in the packed bytes and returns the position after the data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

std::int64_t packed_size(std::int64_t count, const type_state& type);
std::int64_t pack_at(const buffer& from, std::span<std::byte> packed, std::int64_t position);
std::int64_t unpack_at(std::span<const std::byte> packed, std::int64_t position, const buffer& to);

/// Throws for any data representation but "external32".
void check_external32(std::string_view representation);

std::int64_t external32_size(std::int64_t count, const type_state& type);
std::int64_t pack_external32(const buffer& from, std::span<std::byte> packed,
                             std::int64_t position);
std::int64_t unpack_external32(std::span<const std::byte> packed, std::int64_t position,
                               const buffer& to);
/// Sets the first `bytes` bytes of a stream, which are whole basic elements, from host memory.
void fill_from_external32(const std::byte* external, const buffer& to, std::size_t bytes);

}  // namespace mpixx::detail
