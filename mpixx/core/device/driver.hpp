// Calls into the CUDA driver, which only the program's own wish ever loads.
#pragma once

#include <cuda.h>

#include "mpixx/error.hpp"

#define CUDA_SYMBOL(name) #name

/// The driver's function. cuda.h has turned `name` into that of a version, such as cuMemAlloc_v2.
#define CUDA_FUNCTION(name)                                                                     \
  [] {                                                                                          \
    static const auto function =                                                                \
        reinterpret_cast<decltype(&(name))>(::mpixx::detail::driver_symbol(CUDA_SYMBOL(name))); \
    return function;                                                                            \
  }()

/// Calls the driver, and throws if that fails.
#define CUDA(name, ...) ::mpixx::detail::check_cuda(#name, CUDA_FUNCTION(name)(__VA_ARGS__))

namespace mpixx::detail {

/// Loads and initialises the driver, for a program that asks us for device memory.
void start_driver();

void* driver_symbol(const char* name);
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

/// For giving things back. If that fails, they go with the context.
template <class Action>
void quietly_in(CUcontext context, Action action) noexcept {
  try {
    const current_context entered{context};
    action();
  } catch (const error&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// The thread's context if that is on the device, and else the device's primary context.
CUcontext context_on(int device);

}  // namespace mpixx::detail
