// Asks the CUDA driver about an address, and exports device memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

struct CUctx_st;

namespace mpixx::detail {

/// Says whether the program has loaded the driver. If so, the driver stays loaded from now on.
bool driver_is_loaded() noexcept;

/// Device or managed memory.
struct device_allocation {
  CUctx_st* context = nullptr;  ///< Memory of a pool or from cuMemMap has no context.
  int device = 0;
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::uint64_t id = 0;  ///< No other allocation of this process ever has this id.
  bool exportable = false;
  bool synchronous = false;  ///< The memory has CU_POINTER_ATTRIBUTE_SYNC_MEMOPS.

  [[nodiscard]] bool holds(const void* address) const noexcept {
    return reinterpret_cast<std::uintptr_t>(address) - start < size;
  }
};

/// Gives the allocation that holds an address, or nothing for host memory. It neither loads nor
/// initialises the driver.
std::optional<device_allocation> allocation_at(const void* address) noexcept;

/// Gives the context in which to work on an allocation.
CUctx_st* context_for(const device_allocation& memory);

/// A CUDA IPC handle and an offset, by which another process of the machine reaches device memory.
struct exported_address {
  std::array<std::byte, 64> handle;
  std::uint64_t id, device;  ///< These are the allocation's id and device.
  std::uint64_t offset;
};

/// Gives nothing if CUDA IPC cannot share the memory at the address.
std::optional<exported_address> export_address(const void* address);

/// Readies exportable memory for a network card, and calls `register_it` with its CUdevice while
/// its context is current.
void share_with_network(const device_allocation& whole,
                        const std::function<void(int)>& register_it);

}  // namespace mpixx::detail
