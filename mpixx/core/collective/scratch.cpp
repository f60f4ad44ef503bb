// Allocates scratch memory, and keeps some for reuse.
#include "mpixx/core/collective/scratch.hpp"

#include <cstdint>
#include <new>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/memory/block_cache.hpp"
#include "mpixx/core/base/memory/recycler.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/datatype/device/device_copy.hpp"

namespace mpixx::detail::collective {

/// The head of an allocation of `size` bytes.
struct scratch_memory::piece {
  piece* next;
  std::size_t size;
  lent_memory on_device{};  ///< If this is set, the piece is only its head.
};

namespace {

using piece = scratch_memory::piece;

constexpr std::size_t alignment = 64;
/// Below this, malloc reuses memory without the system's help.
constexpr std::size_t smallest_kept = std::size_t{64} << 10;

void destroy(piece* old) noexcept {
  old->on_device.reset();
  recycler::deallocate(old, old->size);
}

/// The cache is never destroyed, because static destructors may run collectives.
block_cache<piece>& spares() {
  static auto* const cache = new block_cache<piece>{setting{"MPIXX_SCRATCH_KEPT"}.number()};
  return *cache;
}

piece* obtain(std::size_t size) {
  if (size >= smallest_kept) {
    if (piece* spare = spares().take(size, [](const piece&) { return true; })) return spare;
  }
  try {
    return new (recycler::allocate(size)) piece{.next = nullptr, .size = size};
  } catch (const std::bad_alloc&) {
    fail(errc::no_mem, "cannot allocate {} bytes of temporary memory for a collective", size);
  }
}

}  // namespace

std::byte* scratch_memory::allocate(std::size_t size) {
  piece* made = obtain(sizeof(piece) + alignment + size);
  made->next = std::exchange(newest_, made);
  const auto start = reinterpret_cast<std::uintptr_t>(made + 1);
  return displaced(made + 1, static_cast<std::int64_t>(-start % alignment));
}

/// Large operands stay on their device, where messages need not pass through the host to meet them.
std::byte* scratch_memory::allocate_beside(const buffer& model, std::size_t size) {
  if (model.kind != memory_kind::device || model.size < smallest_kept) return allocate(size);
  lent_memory lent = try_borrow_beside(model, size);
  if (lent == nullptr) return allocate(size);
  allocate(0);
  newest_->on_device = std::move(lent);
  return newest_->on_device.get();
}

void scratch_memory::release() noexcept {
  while (newest_ != nullptr) {
    piece* old = std::exchange(newest_, newest_->next);
    if (old->size >= smallest_kept) {
      spares().keep(old);
      spares().trim(destroy);
    } else {
      destroy(old);
    }
  }
}

buffer scratch_memory::bytes(std::size_t size) { return buffer::of_bytes(allocate(size), size); }

buffer scratch_memory::like(const buffer& model) {
  const std::int64_t count = model.count();
  const auto [lower, upper] = footprint_of(count, *model.type);
  // Rounding down keeps each member as aligned as in the user's memory. A user's operation may
  // assign whole structs, so there is room for the last one's padding too.
  const std::int64_t start = lower & -std::int64_t{alignment};
  const std::byte* memory =
      allocate_beside(model, static_cast<std::size_t>(upper - start) + alignment);
  return {displaced(memory, -start), count, *model.type};
}

}  // namespace mpixx::detail::collective
