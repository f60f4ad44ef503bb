// What the driver knows of an address.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

struct CUctx_st;

namespace mpixx::detail {

/// Whether the program has loaded the driver. If so, it stays loaded from now on.
bool driver_is_loaded() noexcept;

/// Device or managed memory.
struct device_allocation {
  CUctx_st* context = nullptr;  ///< Null for memory of a pool or from cuMemMap.
  int device = 0;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t id = 0;  ///< No other allocation of this process ever has it.
  bool exportable = false;
  bool synchronous = false;  ///< It has CU_POINTER_ATTRIBUTE_SYNC_MEMOPS.

  [[nodiscard]] bool holds(const void* address) const noexcept {
    return reinterpret_cast<std::uintptr_t>(address) - start < size;
  }
};

/// Nothing for host memory. It neither loads nor initialises the driver.
std::optional<device_allocation> allocation_at(const void* address) noexcept;

/// The context in which to work on an allocation.
CUctx_st* context_for(const device_allocation& memory);

/// With this, another process of the machine can reach an address in device memory.
struct exported_address {
  std::array<std::byte, 64> handle;
  std::uint64_t id, device;  ///< Of the allocation.
  std::uint64_t offset;
};

/// Nothing if CUDA IPC cannot share that memory.
std::optional<exported_address> export_address(const void* address);

/// Readies exportable memory for a network card, and calls `register_it` with its CUdevice while
/// its context is current.
void share_with_network(const device_allocation& whole,
                        const std::function<void(int)>& register_it);

}  // namespace mpixx::detail
