// Asks the driver about addresses.
#include "mpixx/core/device/allocation.hpp"

#include <bit>

#include "mpixx/core/device/driver.hpp"
#include "mpixx/core/device/synchronous_calls.hpp"

namespace mpixx::detail {

std::optional<device_allocation> allocation_at(const void* address) noexcept {
  if (!driver_is_loaded()) return std::nullopt;
  device_allocation found;
  // The driver's booleans have no stated width, so each gets a whole word of zeros.
  std::uint64_t managed = 0;
  std::uint64_t exportable = 0;
  std::uint64_t synchronous = 0;
  unsigned type = 0;
  std::array asked{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                   CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE,
                   CU_POINTER_ATTRIBUTE_CONTEXT,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                   CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                   CU_POINTER_ATTRIBUTE_BUFFER_ID,
                   CU_POINTER_ATTRIBUTE_SYNC_MEMOPS};
  std::array<void*, asked.size()> answers{&type,          &managed,      &exportable,
                                          &found.context, &found.device, &found.start,
                                          &found.size,    &found.id,     &synchronous};
  // This fails before cuInit and after the driver has shut down, when there is no device memory.
  const CUresult result = CUDA_FUNCTION(cuPointerGetAttributes)(
      asked.size(), asked.data(), answers.data(), device_pointer(address));
  if (result != CUDA_SUCCESS || (type != CU_MEMORYTYPE_DEVICE && managed == 0)) return std::nullopt;
  found.exportable = exportable != 0;
  found.synchronous = synchronous != 0;
  return found;
}

CUcontext context_for(const device_allocation& memory) {
  return memory.context != nullptr ? memory.context : context_on(memory.device);
}

std::optional<exported_address> export_address(const void* address) {
  const auto whole = allocation_at(address);
  if (!whole || !whole->exportable || whole->context == nullptr) return std::nullopt;
  const current_context entered{whole->context};
  CUipcMemHandle handle{};
  if (CUDA_FUNCTION(cuIpcGetMemHandle)(&handle, whole->start) != CUDA_SUCCESS) return std::nullopt;
  return exported_address{.handle = std::bit_cast<decltype(exported_address::handle)>(handle),
                          .id = whole->id,
                          .device = static_cast<std::uint64_t>(whole->device),
                          .offset = device_pointer(address) - whole->start};
}

void share_with_network(const device_allocation& whole,
                        const std::function<void(int)>& register_it) {
  make_calls_synchronous(whole);
  const current_context entered{whole.context};
  CUdevice device = 0;
  CUDA(cuDeviceGet, &device, whole.device);
  register_it(device);
}

}  // namespace mpixx::detail
