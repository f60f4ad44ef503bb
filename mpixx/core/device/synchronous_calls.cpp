// Sets SYNC_MEMOPS on an allocation, or on a whole context.
#include "mpixx/core/device/synchronous_calls.hpp"

#include <atomic>
#include <memory>
#include <mutex>
#include <set>

#include "mpixx/core/device/driver.hpp"

namespace mpixx::detail {
namespace {

/// This counts the threads that are setting the attribute. Meanwhile it may read as set, although
/// the calls that came before are not done.
constinit std::atomic<int> setters = 0;

/// Setting the attribute waits for the calls that are pending on the allocation.
bool set_attribute(const device_allocation& memory) {
  const current_context entered{memory.context};
  const auto set = CUDA_FUNCTION(cuPointerSetAttribute);
  const unsigned yes = 1;
  ++setters;
  const CUresult result = set(&yes, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, memory.start);
  --setters;
  return result == CUDA_SUCCESS;
}

/// Unlike cuStreamSynchronize, an event is documented to wait for what its stream implicitly does.
void wait_for_event_in(CUstream stream) {
  CUevent event = nullptr;
  CUDA(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  const std::shared_ptr<CUevent_st> owned{event, CUDA_FUNCTION(cuEventDestroy)};
  CUDA(cuEventRecord, event, stream);
  CUDA(cuEventSynchronize, event);
}

bool is_usable(CUstream stream) {
  CUstreamCaptureStatus capture{};
  return CUDA_FUNCTION(cuStreamIsCapturing)(stream, &capture) == CUDA_SUCCESS &&
         capture == CU_STREAM_CAPTURE_STATUS_NONE;
}

void wait_for_default_streams() {
  // The legacy stream waits for every thread's default stream.
  if (is_usable(CU_STREAM_LEGACY)) return wait_for_event_in(CU_STREAM_LEGACY);
  // Using the legacy stream now would invalidate a capture. A new blocking stream waits for the
  // legacy stream, and serves in its place.
  CUstream blocking = nullptr;
  CUDA(cuStreamCreate, &blocking, CU_STREAM_DEFAULT);
  const std::shared_ptr<CUstream_st> owned{blocking, CUDA_FUNCTION(cuStreamDestroy)};
  wait_for_event_in(blocking);
  if (is_usable(CU_STREAM_PER_THREAD)) wait_for_event_in(CU_STREAM_PER_THREAD);
}

/// Sets CU_CTX_SYNC_MEMOPS, and waits for pending calls, which the flag is not documented to do.
void set_flag(CUcontext context) {
  static std::mutex mutex;
  static auto& waited_for = *new std::set<unsigned long long>;
  const current_context entered{context};
  unsigned long long id = 0;
  CUDA(cuCtxGetId, context, &id);
  unsigned flags = 0;
  CUDA(cuCtxGetFlags, &flags);
  if ((flags & CU_CTX_SYNC_MEMOPS) == 0) {
    // Every context maps host memory, and that flag is not among those that may be set.
    CUDA(cuCtxSetFlags, (flags & ~unsigned{CU_CTX_MAP_HOST}) | CU_CTX_SYNC_MEMOPS);
  } else if (const std::scoped_lock held{mutex}; waited_for.contains(id)) {
    return;
  }
  wait_for_default_streams();
  const std::scoped_lock held{mutex};
  waited_for.insert(id);
}

}  // namespace

// Memory from cuMemMap refuses the attribute. It has no context, and neither has a pool's.
void make_calls_synchronous(const device_allocation& memory) {
  if (memory.context != nullptr && ((memory.synchronous && setters == 0) || set_attribute(memory)))
    return;
  CUcontext owner = context_for(memory);
  set_flag(owner);
  // A call runs in the thread's context, whichever device has the memory.
  CUcontext current = nullptr;
  CUDA(cuCtxGetCurrent, &current);
  if (current != nullptr && current != owner) set_flag(current);
}

void prepare_for_hold(CUcontext context, CUstream stream) {
  unsigned flags = CU_STREAM_DEFAULT;
  if (stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
    const current_context entered{context};
    CUDA(cuStreamGetFlags, stream, &flags);
  }
  if ((flags & CU_STREAM_NON_BLOCKING) == 0) set_flag(context);
}

}  // namespace mpixx::detail
