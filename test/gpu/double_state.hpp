// The contexts, streams and kernels of the driver's test double.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "mpixx/core/datatype/device/device_work.hpp"
#include "test/gpu/double_memory.hpp"

struct CUctx_st {
  int device = 0;
  unsigned long long id = 0;  ///< 0 while a primary context is not active.
  unsigned flags = CU_CTX_MAP_HOST;
};

/// One of these four.
struct stream_step {
  std::function<void()> on_device{};
  std::function<bool()> awaited{};
  std::function<void(CUresult)> on_host{};
  std::vector<driver_double::stream_mark> earlier{};  ///< Work of other streams that comes first.
};

struct CUstream_st {
  CUcontext context;
  unsigned long long context_id;
  bool blocking;
  bool legacy = false;
  std::deque<stream_step> work{};
  std::uint64_t steps_done = 0;
  bool capturing = false;
  bool queried = false;
};

struct CUevent_st {
  driver_double::stream_mark recorded;
};

struct CUmod_st {
  unsigned long long context_id;
  std::string_view ptx;
};

struct CUfunc_st {
  unsigned long long context_id;
  std::string name;
};

namespace driver_double {

struct driver_state {
  std::mutex mutex;
  bool initialised = false;
  std::array<CUctx_st, 2> primary{{{.device = 0}, {.device = 1}}};
  unsigned long long contexts_made = 0;
  address_space memory;
  std::vector<CUstream> streams;
  /// By context and thread. The legacy stream belongs to no thread.
  std::map<std::pair<unsigned long long, std::thread::id>, CUstream> default_streams;
  void (*while_compiling)() = nullptr;
  bool calls_back = false;
  std::map<std::string, long, std::less<>> calls;
  std::map<std::string, CUresult, std::less<>> failures;
  std::pair<std::string, long> failing_call;  ///< A function, and the number of its call.
  std::vector<CUmodule> modules;
  std::vector<CUfunction> functions;
};

inline driver_state& state = *new driver_state;
inline thread_local std::array<CUcontext, 8> stack{};
inline thread_local std::size_t depth = 0;
inline thread_local bool in_callback = false;
inline thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

inline CUcontext current() { return stack[depth]; }

enum class needs : std::uint8_t { nothing, initialisation, context };

/// What every entry point does before its body.
template <class Body>
CUresult call(std::string_view name, needs need, Body body) {
  require(!in_callback, "a stream's callback has called CUDA");
  const std::scoped_lock held{state.mutex};
  const auto counted = state.calls.find(name);
  const long number =
      ++(counted != state.calls.end() ? counted->second : state.calls[std::string{name}]);
  if (need != needs::nothing && !state.initialised) return CUDA_ERROR_NOT_INITIALIZED;
  if (need == needs::context && current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (need == needs::context && current()->id == 0) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
  if (const auto failure = state.failures.find(name); failure != state.failures.end()) {
    return failure->second;
  }
  if (name == state.failing_call.first && number == state.failing_call.second)
    return CUDA_ERROR_ILLEGAL_ADDRESS;
  if constexpr (std::is_void_v<decltype(body())>) {
    body();
    return CUDA_SUCCESS;
  } else {
    return body();
  }
}

inline CUstream make_stream(bool blocking) {
  return state.streams.emplace_back(new CUstream_st{current(), current()->id, blocking});
}

inline CUstream_st& own(CUstream stream) {
  const bool legacy = stream == nullptr || stream == CU_STREAM_LEGACY;
  if (legacy || stream == CU_STREAM_PER_THREAD) {
    ++state.calls["default stream"];
    CUstream& known = state.default_streams[{
        current()->id, legacy ? std::thread::id{} : std::this_thread::get_id()}];
    stream = known = known != nullptr ? known : make_stream(true);
    stream->legacy = legacy;
  }
  require(stream->context_id == stream->context->id, "a stream has outlived its context");
  return *stream;
}

inline stream_mark end_of(CUstream_st& stream) {
  return {&stream, stream.steps_done + stream.work.size()};
}

/// The legacy stream and the blocking streams of its context wait for each other.
inline bool are_tied(const CUstream_st& one, const CUstream_st& other) {
  return one.context_id == other.context_id && one.blocking && other.blocking &&
         one.legacy != other.legacy;
}

inline bool is_tied_to_capture(const CUstream_st& stream) {
  return stream.legacy && std::ranges::any_of(state.streams, [&](CUstream each) {
           return each->capturing && are_tied(stream, *each);
         });
}

inline void add_step(CUstream_st& stream, stream_step step) {
  require(!is_tied_to_capture(stream), "the legacy stream has invalidated the program's capture");
  std::vector<stream_mark> earlier;
  for (CUstream each : state.streams) {
    if (!each->work.empty() && are_tied(stream, *each)) earlier.push_back(end_of(*each));
  }
  if (!earlier.empty()) stream.work.push_back({.earlier = std::move(earlier)});
  stream.work.push_back(std::move(step));
}

inline void enqueue(CUstream_st& stream, std::function<void()> work) {
  add_step(stream, {.on_device = std::move(work)});
}

inline void drop_step(CUstream_st& stream) {
  stream.work.pop_front();
  ++stream.steps_done;
}

/// Runs work up to a wait that is not over, or to a callback. Says whether that was all.
inline bool advance(stream_mark goal) {
  CUstream_st& stream = *goal.stream;
  for (stream.queried = false; stream.steps_done < goal.steps; drop_step(stream)) {
    const stream_step& step = stream.work.front();
    if (step.on_host || (step.awaited && !step.awaited())) return false;
    if (!std::ranges::all_of(step.earlier, advance)) return false;
    if (step.on_device) step.on_device();
  }
  return true;
}

/// Lets other threads into the double meanwhile.
template <class Action>
void unlocked(Action action) {
  state.mutex.unlock();
  action();
  state.mutex.lock();
}

inline void pause() {
  unlocked([] { std::this_thread::sleep_for(std::chrono::microseconds{200}); });
}

inline void run(stream_mark goal) {
  while (!advance(goal)) pause();
}

inline void finish_early_calls(allocation& memory) {
  for (const stream_mark& each : std::vector{memory.early_calls}) run(each);
  memory.early_calls.clear();
}

/// Starts what cuMemset or cuMemcpy does to some addresses. As "API synchronization behavior" has
/// it, the call need not wait for that if they are all in device memory, unless SYNC_MEMOPS is set.
inline void start_synchronous_call(CUstream chosen, std::initializer_list<CUdeviceptr> touched,
                                   std::function<void()> work) {
  CUstream_st& stream = own(chosen);
  enqueue(stream, std::move(work));
  const auto demands_wait = [](CUdeviceptr address) {
    const allocation* const found = state.memory.at(address);
    return found == nullptr || found->source == origin::pinned || found->synchronised;
  };
  if ((current()->flags & CU_CTX_SYNC_MEMOPS) != 0 || std::ranges::any_of(touched, demands_wait))
    return run(end_of(stream));
  for (const CUdeviceptr address : touched)
    state.memory.at(address)->early_calls.push_back(end_of(stream));
}

/// A thread of the driver's. Nobody need wait for work that has a callback behind it.
[[noreturn]] inline void call_back_for_ever() {
  in_callback = true;
  for (state.mutex.lock();; pause()) {
    for (CUstream stream : std::vector{state.streams}) {
      const auto calls_back = [](const stream_step& step) { return step.on_host != nullptr; };
      if (std::ranges::none_of(stream->work, calls_back)) continue;
      advance(end_of(*stream));
      const auto callback = stream->work.front().on_host;
      if (!callback) continue;
      const auto failure = state.failures.find("stream");
      const CUresult result = failure != state.failures.end() ? failure->second : CUDA_SUCCESS;
      unlocked([&] { callback(result); });
      drop_step(*stream);
    }
  }
}

/// For a call that may wait for all of the device's work, where that can do harm.
inline void synchronise_implicitly() {
  const auto waits = [](const stream_step& step) { return step.awaited && !step.awaited(); };
  const auto is_held = [&](CUstream each) { return std::ranges::any_of(each->work, waits); };
  while (std::ranges::any_of(state.streams, is_held)) pause();
}

/// For a call that is "potentially unsafe" during a capture.
inline void require_no_capture() {
  require(capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
              std::ranges::none_of(state.streams, &CUstream_st::capturing),
          "a call has invalidated the program's capture");
}

inline CUdeviceptr allocate(origin source, std::size_t size) {
  require_no_capture();
  return state.memory
      .add(source, source == origin::pool ? nullptr : current(), current()->device, size)
      .start;
}

template <class... Origins>
CUresult release(CUdeviceptr address, Origins... allowed) {
  require_no_capture();
  synchronise_implicitly();
  allocation* const found = state.memory.at(address);
  if (found == nullptr || found->start != address || ((found->source != allowed) && ...)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  finish_early_calls(*found);
  // A process that maps an allocation holds a shared lock on its file.
  require(found->source == origin::imported || ::flock(found->file, LOCK_EX | LOCK_NB) == 0,
          "memory was freed while another process has it mapped");
  state.memory.remove(*found);
  return CUDA_SUCCESS;
}

inline std::byte* bytes_at(CUdeviceptr address) {
  const allocation* const found = state.memory.at(address);
  return found != nullptr ? found->bytes + (address - found->start)
                          : reinterpret_cast<std::byte*>(address);
}

inline bool fits(CUdeviceptr address, std::size_t size) {
  const allocation* const found = state.memory.at(address);
  return found == nullptr || size <= found->start + found->size - address;
}

/// Memory as a kernel sees it. It remembers the allocations that it has checked.
class kernel_memory {
 public:
  explicit kernel_memory(CUcontext context) : context_{context} {}

  void* operator()(std::uint64_t address, std::size_t size) {
    for (const allocation* each : seen_) {
      const std::uint64_t offset = address - each->start;
      if (offset < each->size && size <= each->size - offset) return each->bytes + offset;
    }
    const allocation* const found = state.memory.at(address);
    require(found != nullptr && fits(address, size), "a kernel touched memory that is not CUDA's");
    require(found->context == context_ || found->source == origin::pinned ||
                (found->source == origin::pool && found->device == context_->device),
            "a kernel touched another context's memory");
    seen_.push_back(found);
    return bytes_at(address);
  }

 private:
  CUcontext context_;
  std::vector<const allocation*> seen_;
};

/// Items run backwards, since a GPU promises no order.
template <class Work>
void start_kernel(CUstream_st& stream, const void* parameter) {
  enqueue(stream, [work = *static_cast<const Work*>(parameter), &stream] {
    kernel_memory memory{stream.context};
    auto checked = [&](std::uint64_t address, std::size_t size) {
      if constexpr (std::is_same_v<Work, mpixx::detail::move_work>) {
        require(size > 16 || address % size == 0, "a kernel's access is not aligned");
      }
      return memory(address, size);
    };
    for (std::int64_t item = work.items; item-- != 0;) run_item(work, item, checked);
  });
}

inline void answer(CUpointer_attribute asked, const allocation* found, void* to) {
  const allocation known = found != nullptr ? *found : allocation{};
  const auto give = [&](auto value) { std::memcpy(to, &value, sizeof value); };
  const auto is = [&](origin source) { return found != nullptr && known.source == source; };
  switch (asked) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (found == nullptr) return give(0U);
      return give(is(origin::pinned) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return give(unsigned{is(origin::managed)});
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
      return give(unsigned{is(origin::device)});
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return give(reinterpret_cast<std::uintptr_t>(known.context));
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      return give(known.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      return give(known.start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      return give(known.size);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
      return give(known.id);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
      return give(unsigned{known.synchronised});
    default:
      require(false, "that pointer attribute is not modelled");
  }
}

inline CUresult open_handle(CUdeviceptr* mapped, const ipc_name& name) {
  if (name.process == ::getpid()) return CUDA_ERROR_INVALID_CONTEXT;
  if (state.memory.find([&](const allocation& each) {
        const ipc_name& held = each.imported;
        return each.device == current()->device && held.process == name.process &&
               held.start < name.start + name.size && name.start < held.start + held.size;
      }) != nullptr) {
    return CUDA_ERROR_ALREADY_MAPPED;
  }
  const std::string path =
      "/proc/" + std::to_string(name.process) + "/fd/" + std::to_string(name.file);
  const int file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (inode_of(file) != name.inode || ::flock(file, LOCK_SH) != 0) {
    ::close(file);
    return CUDA_ERROR_MAP_FAILED;
  }
  allocation& made =
      state.memory.add(origin::imported, current(), current()->device, name.size, file);
  made.imported = name;
  *mapped = made.start;
  return CUDA_SUCCESS;
}

}  // namespace driver_double
