// Starts work on a device, and keeps what is costly to make for the next time.
#include "mpixx/core/device/device_context.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/device/driver.hpp"
#include "mpixx/core/device/stream_hold.hpp"
#include "mpixx/core/device/synchronous_calls.hpp"

namespace mpixx::detail {
namespace {

constexpr std::int64_t threads_per_block = 256;
constexpr std::int64_t most_blocks = 65535;
constexpr std::size_t smallest_block = 4096;
constexpr std::size_t most_constants = 64;

/// Moves the first wanted item to the front, and says whether there was one.
template <class Item, class Predicate>
bool bring_to_front(std::list<Item>& items, Predicate wanted) {
  const auto found = std::ranges::find_if(items, wanted);
  if (found == items.end()) return false;
  items.splice(items.begin(), items, found);
  return true;
}

template <class Action>
void give_back_in(CUcontext context, Action action) noexcept {
  stream_hold::once_none([=] { quietly_in(context, action); });
}

}  // namespace

void check_stream(int result) {
  check_cuda("work in the CUDA stream", static_cast<CUresult>(result));
}

device_context& device_context::of(const void* address) {
  const auto memory = allocation_at(address);
  if (!memory) fail(errc::buffer, "the device memory at {} has been freed while in use", address);
  make_calls_synchronous(*memory);
  return in(context_for(*memory));
}

device_context& device_context::of_stream(CUstream stream, const void* address) {
  // The default streams are those of the current context, which a thread need not have yet.
  CUcontext context = nullptr;
  CUDA(cuCtxGetCurrent, &context);
  if (context == nullptr) context = address != nullptr ? of(address).context_ : context_on(0);
  const current_context entered{context};
  CUstreamCaptureStatus capture{};
  CUDA(cuStreamIsCapturing, stream, &capture);
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    fail(errc::unsupported_operation, "a transfer cannot be captured into a CUDA graph");
  }
  CUDA(cuStreamGetCtx, stream, &context);
  device_context& found = in(context);
  if (const current_context its{context}; address != nullptr && &of(address) != &found) {
    fail(errc::buffer,
         "the memory at {} and the CUDA stream belong to different devices or contexts", address);
  }
  return found;
}

device_context& device_context::in(CUcontext context) {
  // Contexts are looked up by id, because a later one may have the handle of one that was
  // destroyed.
  unsigned long long id = 0;
  CUDA(cuCtxGetId, context, &id);

  static std::mutex mutex;
  static auto& known = *new std::map<unsigned long long, device_context*>;
  const std::scoped_lock held{mutex};
  device_context*& found = known[id];
  if (found == nullptr) found = new device_context{context};
  return *found;
}

device_context::device_context(CUcontext context)
    : context_{context}, spares_{setting{"MPIXX_GPU_SCRATCH_KEPT"}.number()} {
  const current_context entered{context_};
  // A rank waits for this stream, so it must not queue behind the program's long kernels. The
  // driver clamps the priority to its highest.
  CUDA(cuStreamCreateWithPriority, &stream_, CU_STREAM_NON_BLOCKING,
       std::numeric_limits<short>::min());
}

void device_context::start_copy(void* to, const void* from, std::size_t bytes,
                                chosen_stream stream) {
  const current_context entered{context_};
  CUDA(cuMemcpyAsync, device_pointer(to), device_pointer(from), bytes, stream.value_or(stream_));
}

// Threads that come at the same time each compile, so that none waits for another.
CUmodule device_context::load_module(const char* ptx) {
  CUmodule first = module_;
  if (first != nullptr) return first;
  CUmodule made = nullptr;
  CUDA(cuModuleLoadData, &made, ptx);
  if (module_.compare_exchange_strong(first, made)) return made;
  give_back_in(context_, [made] { CUDA(cuModuleUnload, made); });
  return first;
}

CUfunction device_context::load_kernel(const char* ptx, const char* name) {
  {
    const std::scoped_lock held{mutex_};
    if (const auto known = kernels_.find(name); known != kernels_.end()) return known->second;
  }
  const current_context entered{context_};
  CUfunction kernel = nullptr;
  CUDA(cuModuleGetFunction, &kernel, load_module(ptx), name);
  const std::scoped_lock held{mutex_};
  return kernels_[name] = kernel;
}

void device_context::start_kernel(const char* ptx, const char* name, const void* parameter,
                                  std::int64_t items, chosen_stream stream) {
  const current_context entered{context_};
  const auto blocks = static_cast<unsigned>(std::min(items / threads_per_block + 1, most_blocks));
  void* parameters = const_cast<void*>(parameter);
  CUDA(cuLaunchKernel, load_kernel(ptx, name), blocks, 1, 1, threads_per_block, 1, 1, 0,
       stream.value_or(stream_), &parameters, nullptr);
}

void device_context::prepare_to_wait_in(CUstream stream) { prepare_for_hold(context_, stream); }

void device_context::wait_in(CUstream stream, const std::uint32_t& word) {
  const current_context entered{context_};
  CUDA(cuStreamWaitValue32, stream, device_pointer(&word), 1, CU_STREAM_WAIT_VALUE_EQ);
}

// This uses cuStreamAddCallback, since cuLaunchHostFunc would never call back after a failure.
void device_context::call_back(CUstream stream, stream_listener& listener) {
  const current_context entered{context_};
  const CUstreamCallback tell = [](CUstream /*stream*/, CUresult result, void* told) {
    static_cast<stream_listener*>(told)->stream_reached(result);
  };
  CUDA(cuStreamAddCallback, stream, tell, &listener, 0);
}

void device_context::wait() {
  const current_context entered{context_};
  CUDA(cuStreamSynchronize, stream_);
}

void device_context::wait_quietly() noexcept {
  quietly_in(context_, [&] { CUDA(cuStreamSynchronize, stream_); });
}

std::byte* device_context::allocate(place where, std::size_t bytes) {
  const current_context entered{context_};
  if (where == place::pinned) {
    void* memory = nullptr;
    CUDA(cuMemHostAlloc, &memory, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    return static_cast<std::byte*>(memory);
  }
  CUdeviceptr memory = 0;
  CUDA(cuMemAlloc, &memory, bytes);
  return reinterpret_cast<std::byte*>(memory);
}

void device_context::keep(block* spare) noexcept {
  spares_.keep(spare);
  if (stream_hold::any()) return;  // Memory cannot be freed during a hold, but it can be reused.
  spares_.trim([this](block* excess) {
    give_back_in(context_, [old = *excess] {
      if (old.where == place::pinned) return CUDA(cuMemFreeHost, old.memory);
      CUDA(cuMemFree, device_pointer(old.memory));
    });
    delete excess;
  });
}

lent_memory device_context::borrow(place where, std::size_t bytes) {
  bytes = std::max(bytes, smallest_block);
  block* lent = spares_.take(bytes, [&](const block& each) { return each.where == where; });
  if (lent == nullptr) lent = new block{where, bytes, allocate(where, bytes)};
  return {lent->memory, [this, lent](std::byte* /*memory*/) { keep(lent); }};
}

lent_memory device_context::copy_of(std::span<const std::byte> bytes,
                                    const std::shared_ptr<const void>& owner) {
  const std::scoped_lock held{mutex_};
  // The weak pointer keeps a later owner from passing for the same one.
  if (!bring_to_front(constants_, [&](const constant& each) {
        return each.original == bytes.data() && !each.owner.owner_before(owner) &&
               !owner.owner_before(each.owner);
      })) {
    lent_memory copy = borrow(place::device, bytes.size());
    start_copy(copy.get(), bytes.data(), bytes.size());
    wait();
    constants_.push_front({bytes.data(), owner, std::move(copy)});
    if (constants_.size() > most_constants) constants_.pop_back();
  }
  return constants_.front().copy;
}

lent_memory device_context::open(const exported_address& theirs) {
  const current_context entered{context_};
  CUdeviceptr start = 0;
  CUDA(cuIpcOpenMemHandle, &start, std::bit_cast<CUipcMemHandle>(theirs.handle),
       CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  return {reinterpret_cast<std::byte*>(start), [this, start](std::byte* /*opened*/) {
            give_back_in(context_, [start] { CUDA(cuIpcCloseMemHandle, start); });
          }};
}

lent_memory device_context::map(std::uint64_t process, const exported_address& theirs) {
  const std::scoped_lock held{mutex_};
  if (!bring_to_front(mappings_, [&](const mapping& each) {
        return each.process == process && each.theirs.id == theirs.id;
      })) {
    mappings_.remove_if([&](const mapping& each) {
      return each.process == process && each.theirs.device == theirs.device;
    });
    lent_memory start;
    try {
      start = open(theirs);
    } catch (const error&) {
      // Memory of another device, which the process has reset, may be in the way.
      if (mappings_.remove_if([&](const mapping& each) { return each.process == process; }) == 0)
        throw;
      start = open(theirs);
    }
    mappings_.push_front({process, theirs, std::move(start)});
  }
  const lent_memory& start = mappings_.front().start;
  return {start, start.get() + theirs.offset};
}

}  // namespace mpixx::detail
