// Calls into the CUDA driver, which is loaded only if the program uses CUDA.
#pragma once

#include <cuda.h>

#include "mpixx/core/base/system/shared_library.hpp"
#include "mpixx/error.hpp"

/// Gives a function of the driver. cuda.h first turns `name` into a versioned one, such as
/// cuMemAlloc_v2.
#define CUDA_FUNCTION(name) MPIXX_FUNCTION_OF(::mpixx::detail::loaded_driver(), name)

/// Calls the driver, and throws if that fails.
#define CUDA(name, ...) ::mpixx::detail::check_cuda(#name, CUDA_FUNCTION(name)(__VA_ARGS__))

namespace mpixx::detail {

/// Loads and initialises the driver, for a program that asks us for device memory.
void start_driver();

/// Gives the driver, and throws if the program has not loaded it.
shared_library& loaded_driver();
void check_cuda(const char* call, CUresult result);

inline CUdeviceptr device_pointer(const void* address) noexcept {
  return reinterpret_cast<CUdeviceptr>(address);
}

/// Makes a context current, and then leaves the thread as the program had it. Meanwhile the
/// thread's calls are no part of any graph that the program is capturing, and so may allocate and
/// wait.
class current_context {
 public:
  explicit current_context(CUcontext context) {
    CUDA(cuCtxPushCurrent, context);
    CUDA_FUNCTION(cuThreadExchangeStreamCaptureMode)(&mode_);
  }
  current_context(const current_context&) = delete;
  current_context& operator=(const current_context&) = delete;
  ~current_context() {
    CUDA_FUNCTION(cuThreadExchangeStreamCaptureMode)(&mode_);
    CUcontext popped = nullptr;
    CUDA_FUNCTION(cuCtxPopCurrent)(&popped);
  }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

/// Runs an action that frees resources, and ignores its failure: they are then freed with the
/// context.
template <class Action>
void quietly_in(CUcontext context, Action action) noexcept {
  try {
    const current_context entered{context};
    action();
  } catch (const error&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Gives the thread's context if that is on the device, and else the device's primary context.
CUcontext context_on(int device);

}  // namespace mpixx::detail
