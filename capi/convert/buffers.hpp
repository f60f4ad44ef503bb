// Checks and converts the arguments that describe a program's data.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "capi/convert/handles.hpp"
#include "mpixx/core/comm/send_buffer.hpp"
#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::capi {

/// Handles a type that is not usable. It throws, except for no elements of a null or uncommitted
/// type, which programs pass for unused buffers.
[[gnu::cold]] const type_state& stand_in_type(std::uint64_t handle, const char* parameter,
                                              bool needed);
[[noreturn, gnu::cold]] void fail_count(const char* parameter, std::int64_t count,
                                        const type_state& type);
/// `bytes` of data begin at `offset` from an address that is null or MPI_IN_PLACE. This returns if
/// the address is MPI_BOTTOM, or has no data behind it.
[[gnu::cold]] void check_special_address(argument<const void*> address, std::int64_t offset,
                                         std::int64_t bytes);

inline bool is_special(const void* address) noexcept {
  return address == nullptr || address == MPI_IN_PLACE;
}

[[gnu::always_inline]] inline const type_state& committed_type(argument<MPI_Datatype> given,
                                                               bool needed) {
  const datatype* const found = datatypes::table().find(bits_of(given.value));
  if (found == nullptr || !found->committed()) [[unlikely]] {
    return stand_in_type(bits_of(given.value), given.name, needed);
  }
  return found->state();
}

[[gnu::always_inline]] inline buffer buffer_at(argument<const void*> address,
                                               argument<std::int64_t> count,
                                               const type_state& type) {
  std::int64_t bytes = 0;
  if (count.value < 0 || __builtin_mul_overflow(count.value, type.size, &bytes)) [[unlikely]] {
    fail_count(count.name, count.value, type);
  }
  if (is_special(address.value)) [[unlikely]] {
    check_special_address(address, type.true_lower_bound, bytes);
  }
  return {address.value, count.value, type};
}

/// Tolerates one address as both the source and the destination of a call.
void check_distinct(const buffer& source, const buffer& destination);

namespace in {

template <class Void, class Count>
[[gnu::always_inline]] inline buffer data(argument<Void*> address, argument<Count> count,
                                          argument<MPI_Datatype> type) {
  return buffer_at({address.value, address.name}, {count.value, count.name},
                   committed_type(type, count.value != 0));
}

template <class Void, class Size>
auto packed(argument<Void*> address, argument<Size> size) {
  using byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  const buffer checked = buffer_at({address.value, address.name},
                                   {not_negative(size, errc::arg), size.name}, byte_type());
  return std::span<byte>{checked.base, checked.size};
}

/// Memory for buffered sends, or MPI_BUFFER_AUTOMATIC.
template <class Size>
buffer_memory send_buffer(argument<void*> address, argument<Size> size) {
  if (address.value == MPI_BUFFER_AUTOMATIC) return std::nullopt;
  return packed(address, size);
}

}  // namespace in

namespace out {

using in::data;
using in::packed;

}  // namespace out

namespace inout {

using in::data;

}  // namespace inout

/// Reports the memory that a detach call gave back.
template <class Size>
void write_detached(buffer_memory memory, void*& address, number_output<Size> size) {
  address = memory ? memory->data() : MPI_BUFFER_AUTOMATIC;
  size = memory ? memory->size() : 0;
}

}  // namespace mpixx::capi
