// Finds a buffer's kind of memory, and copies to, from and within devices.
#include "mpixx/core/datatype/device/device_copy.hpp"

#include <algorithm>
#include <cstring>

#include "mpixx/core/datatype/device/device_staging.hpp"
#include "mpixx/error.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {
namespace {

/// A datatype that reaches further than this probably joins separate allocations.
constexpr std::uint64_t largest_plain_extent = std::uint64_t{1} << 30;

/// Calls `visit(run, position)`, with positions counted from `offset`.
template <class Visit>
void for_each_run(const buffer& data, std::size_t offset, std::size_t bytes, Visit visit) {
  std::size_t position = 0;
  visit_runs(*data.type, offset, bytes, [&](std::int64_t place, std::size_t length) {
    visit(buffer{displaced(data.base, place), static_cast<std::int64_t>(length), byte_type()},
          position);
    position += length;
  });
}

memory_kind find_kind(const void* base, std::int64_t count, const type_state& type) noexcept {
  if (count == 0 || type.size == 0) return memory_kind::host;
  const std::byte* const first = displaced(base, type.true_lower_bound);
  const auto allocation = allocation_at(first);
  if (type.dense || (count == 1 && type.single_run)) {
    return allocation ? memory_kind::device : memory_kind::host;
  }
  // The product is unsigned, so that an absurd count wraps.
  const auto reach = static_cast<std::int64_t>(static_cast<std::uint64_t>(count - 1) * type.extent);
  const std::byte* const lowest = displaced(first, std::min<std::int64_t>(reach, 0));
  const std::byte* const highest =
      displaced(displaced(first, type.true_extent - 1), std::max<std::int64_t>(reach, 0));
  if (allocation) {
    return allocation->holds(lowest) && allocation->holds(highest) ? memory_kind::device
                                                                   : memory_kind::mixed;
  }
  if (!driver_is_loaded()) return memory_kind::host;
  const bool joins_allocations =
      base == nullptr || static_cast<std::uint64_t>(type.true_extent) > largest_plain_extent;
  return joins_allocations || allocation_at(highest) ? memory_kind::mixed : memory_kind::host;
}

}  // namespace

// A call makes its buffers before it takes any lock, so the device can be prepared here.
memory_kind kind_of(const void* base, std::int64_t count, const type_state& type) noexcept {
  const memory_kind kind = find_kind(base, count, type);
  if (kind == memory_kind::device)
    prepare_device(displaced(base, type.true_lower_bound), !type.dense);
  return kind;
}

void prepare_device(const void* address, bool with_kernels) noexcept {
  try {
    device_context& context = device_context::of(address);
    if (with_kernels) load_kernels(context);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

// For one run the driver stages pageable memory itself, and needs no staging for pinned memory.
void pack_from_device(const buffer& from, std::size_t offset, std::span<std::byte> to) {
  if (to.empty()) return;
  if (from.kind == memory_kind::mixed) {
    for_each_run(from, offset, to.size(), [&](const buffer& run, std::size_t position) {
      pack(run, 0, to.subspan(position, run.size));
    });
  } else if (from.contiguous) {
    device_context& context = context_of(from);
    context.start_copy(to.data(), from.first() + offset, to.size());
    context.wait();
  } else {
    for (device_reader reader{from, offset, to.size()}; !to.empty();) {
      const std::span<const std::byte> piece = reader.next();
      std::memcpy(to.data(), piece.data(), piece.size());
      to = to.subspan(piece.size());
    }
  }
}

void unpack_to_device(std::span<const std::byte> from, const buffer& to, std::size_t offset) {
  if (from.empty()) return;
  if (to.kind == memory_kind::mixed) {
    for_each_run(to, offset, from.size(), [&](const buffer& run, std::size_t position) {
      unpack(from.subspan(position, run.size), run, 0);
    });
  } else if (to.contiguous) {
    device_context& context = context_of(to);
    context.start_copy(to.first() + offset, from.data(), from.size());
    context.wait();
  } else {
    device_writer{to, offset, from.size()}.write(from);
  }
}

bool update_on_device(const buffer& from, const buffer& to, std::size_t bytes,
                      predefined_reduction operation) {
  if (from.kind != memory_kind::device || to.kind != memory_kind::device) return false;
  const bool copies = operation == predefined_reduction::replace;
  if (!copies && !reduces_on_device(*to.type)) return false;
  // A plain copy may cross contexts, but a kernel cannot count on reaching another's memory.
  device_context& context = context_of(to);
  if (&context_of(from) != &context && !(copies && from.contiguous && to.contiguous)) return false;
  const device_view source{context, from};
  const device_view target{context, to};
  target.start_update(0, source, 0, bytes, operation);
  context.wait();
  return true;
}

void pack_to_process(const buffer& from, std::size_t offset, std::size_t bytes,
                     std::uint64_t process, const exported_address& to) {
  device_context& context = context_of(from);
  const lent_memory mapped = context.map(process, to);
  const device_view source{context, from};
  device_view{context, buffer::of_bytes(mapped.get(), bytes)}.start_update(0, source, offset,
                                                                           bytes);
  context.wait();
}

void unpack_in(device_context& context, std::span<const std::byte> from, const buffer& to,
               std::size_t offset) {
  const device_view target{context, to};
  target.start_update(offset, {context, buffer::of_bytes(from.data(), from.size())}, 0,
                      from.size());
  context.wait();
}

lent_memory try_borrow_beside(const buffer& data, std::size_t bytes) noexcept {
  try {
    return context_of(data).borrow(device_context::place::device, bytes);
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace mpixx::detail
