// Allocates device memory for the program, and looks at its streams.
#include "mpixx/gpu/detail/program_memory.hpp"

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/device/allocation.hpp"
#include "mpixx/core/device/driver.hpp"

namespace mpixx::detail {

void* allocate_on_device(std::size_t count, std::size_t width, std::optional<int> device) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, width, &bytes)) {
    fail(errc::count, "{} elements of {} bytes each overflow a 64-bit size", count, width);
  }
  if (bytes == 0) return nullptr;
  start_driver();
  CUcontext context = nullptr;
  if (!device) CUDA(cuCtxGetCurrent, &context);
  const current_context entered{context != nullptr ? context : context_on(device.value_or(0))};
  CUdeviceptr memory = 0;
  CUDA(cuMemAlloc, &memory, bytes);
  return reinterpret_cast<void*>(memory);
}

// Memory that the driver no longer knows has gone with its context.
void free_on_device(void* memory) noexcept {
  if (const auto known = allocation_at(memory)) {
    quietly_in(known->context, [&] { CUDA(cuMemFree, device_pointer(memory)); });
  }
}

bool is_idle(CUstream stream) {
  // In a program that is compiled for them, null means the per-thread default stream.
  if (stream == nullptr) return is_idle(CU_STREAM_PER_THREAD) && is_idle(CU_STREAM_LEGACY);
  const CUresult result = CUDA_FUNCTION(cuStreamQuery)(stream);
  if (result != CUDA_ERROR_NOT_READY) check_cuda("cuStreamQuery", result);
  return result == CUDA_SUCCESS;
}

void refuse_device_range(std::size_t first, std::size_t count, std::size_t size) {
  fail(errc::count, "{} elements from position {} on do not fit in device memory of {} elements",
       count, first, size);
}

}  // namespace mpixx::detail
