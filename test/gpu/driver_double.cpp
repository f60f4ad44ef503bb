// A test double of libcuda.so.1, with two devices. It is as strict as cuda.h allows: calls need a
// current context, nothing in a stream happens until somebody waits for it, and a kernel reaches
// only aligned addresses of its own context. Freeing memory and loading kernels wait for streams
// that are waiting. cuMemset and cuMemcpy return early where they may, and memory that another
// process has mapped must not be freed. Kernels are the library's, compiled for the host.
#include "test/gpu/double_state.hpp"

using namespace driver_double;
using enum needs;

#pragma GCC visibility push(default)
extern "C" {

// For tests: how often a function has been called, and making it fail until told otherwise.

long double_calls(const char* name) {
  const std::scoped_lock held{state.mutex};
  return state.calls[name];
}

void double_fail(const char* name, CUresult result) {
  const std::scoped_lock held{state.mutex};
  state.failures.erase(name);
  if (result != CUDA_SUCCESS) state.failures[name] = result;
}

void double_fail_once(const char* name, long after) {
  const std::scoped_lock held{state.mutex};
  state.failing_call = {name, state.calls[name] + after + 1};
}

// For tests: what happens while PTX compiles. Other threads may call the driver meanwhile.
void double_while_compiling(void (*action)()) {
  const std::scoped_lock held{state.mutex};
  state.while_compiling = action;
}

// For libfabric's double: where the bytes of device memory are, or null.
void* double_device_memory(const void* address, std::uint64_t* id, int* device,
                           bool* synchronised) {
  const std::scoped_lock held{state.mutex};
  const allocation* const found = state.memory.at(reinterpret_cast<CUdeviceptr>(address));
  if (found == nullptr || found->source == origin::pinned) return nullptr;
  *id = found->id;
  *device = found->device;
  *synchronised = found->synchronised;
  return bytes_at(reinterpret_cast<CUdeviceptr>(address));
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "CUDA_ERROR_ILLEGAL_ADDRESS" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** reason) {
  *reason = error == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal memory access" : nullptr;
  return *reason != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuInit(unsigned /*flags*/) {
  return call(__func__, nothing, [] { state.initialised = true; });
}

CUresult cuDeviceGetCount(int* count) {
  return call(__func__, initialisation, [&] { *count = state.primary.size(); });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call(__func__, initialisation, [&] {
    *device = ordinal;
    return ordinal == 0 || ordinal == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* retained, CUdevice device) {
  return call(__func__, initialisation, [&] {
    *retained = &state.primary.at(device);
    if ((*retained)->id == 0) (*retained)->id = ++state.contexts_made;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return call(__func__, initialisation, [&] {
    *flags = 0;
    *active = state.primary.at(device).id != 0 ? 1 : 0;
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return call(__func__, initialisation, [&] {
    CUctx_st& reset = state.primary.at(device);
    const auto belongs = [&](const allocation& each) { return each.context == &reset; };
    while (const allocation* each = state.memory.find(belongs)) state.memory.remove(*each);
    reset = {.device = device};
  });
}

CUresult cuCtxGetId(CUcontext asked, unsigned long long* id) {
  return call(__func__, initialisation, [&] {
    *id = asked->id;
    return *id != 0 ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
  });
}

CUresult cuCtxGetCurrent(CUcontext* found) {
  return call(__func__, initialisation, [&] { *found = current(); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return call(__func__, context, [&] { *device = current()->device; });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return call(__func__, context, [&] { *flags = current()->flags; });
}

// Calls that have returned early stay pending.
CUresult cuCtxSetFlags(unsigned flags) {
  return call(__func__, context, [&] {
    if ((flags & CU_CTX_MAP_HOST) != 0) return CUDA_ERROR_INVALID_VALUE;
    current()->flags = flags | CU_CTX_MAP_HOST;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent(CUcontext pushed) {
  return call(__func__, initialisation, [&] { stack.at(++depth) = pushed; });
}

CUresult cuCtxPopCurrent(CUcontext* popped) {
  return call(__func__, initialisation, [&] {
    require(depth != 0, "no context to pop");
    *popped = stack[depth--];
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* asked, void** answers,
                                CUdeviceptr address) {
  return call(__func__, initialisation, [&] {
    const allocation* const found = state.memory.at(address);
    for (unsigned each = 0; each < count; ++each) answer(asked[each], found, answers[each]);
  });
}

CUresult cuPointerSetAttribute(const void* value, CUpointer_attribute set, CUdeviceptr address) {
  return call(__func__, context, [&] {
    allocation* const found = state.memory.at(address);
    if (set != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS || found == nullptr)
      return CUDA_ERROR_INVALID_VALUE;
    // Pool memory also stands for that from cuMemMap, which refuses the attribute.
    if (found->source == origin::pool) return CUDA_ERROR_NOT_SUPPORTED;
    found->synchronised = *static_cast<const unsigned*>(value) != 0;
    finish_early_calls(*found);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAlloc(CUdeviceptr* made, std::size_t size) {
  return call(__func__, context, [&] {
    if (size == 0) return CUDA_ERROR_INVALID_VALUE;
    if (size > std::size_t{1} << 32) return CUDA_ERROR_OUT_OF_MEMORY;
    *made = allocate(origin::device, size);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAllocManaged(CUdeviceptr* made, std::size_t size, unsigned /*flags*/) {
  return call(__func__, context, [&] { *made = allocate(origin::managed, size); });
}

CUresult cuMemAllocAsync(CUdeviceptr* made, std::size_t size, CUstream /*stream*/) {
  return call(__func__, context, [&] { *made = allocate(origin::pool, size); });
}

CUresult cuMemHostAlloc(void** made, std::size_t size, unsigned /*flags*/) {
  return call(__func__, context,
              [&] { *made = reinterpret_cast<void*>(allocate(origin::pinned, size)); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call(__func__, context,
              [&] { return release(address, origin::device, origin::managed, origin::pool); });
}

CUresult cuMemFreeHost(void* address) {
  return call(__func__, context,
              [&] { return release(reinterpret_cast<CUdeviceptr>(address), origin::pinned); });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr address) {
  return call(__func__, context, [&] {
    const allocation* const found = state.memory.at(address);
    if (found == nullptr || found->start != address || found->source != origin::device) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    const ipc_name name{::getpid(), found->file,  inode_of(found->file),
                        found->id,  found->start, found->size};
    std::memcpy(handle->reserved, &name, sizeof name);
    return CUDA_SUCCESS;
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* mapped, CUipcMemHandle handle, unsigned flags) {
  return call(__func__, context, [&] {
    ipc_name name{};
    std::memcpy(&name, handle.reserved, sizeof name);
    return flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS ? open_handle(mapped, name)
                                                       : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  return call(__func__, context, [&] { return release(address, origin::imported); });
}

CUresult cuStreamCreate(CUstream* made, unsigned flags) {
  return call(__func__, context, [&] { *made = make_stream(flags != CU_STREAM_NON_BLOCKING); });
}

// The stream stays, since marks may name it.
CUresult cuStreamDestroy(CUstream stream) {
  return call(__func__, context, [&] { own(stream); });
}

CUresult cuStreamGetFlags(CUstream stream, unsigned* flags) {
  return call(__func__, context,
              [&] { *flags = own(stream).blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING; });
}

CUresult cuEventCreate(CUevent* made, unsigned /*flags*/) {
  return call(__func__, context, [&] { *made = new CUevent_st; });
}

CUresult cuEventDestroy(CUevent event) {
  return call(__func__, context, [&] { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return call(__func__, context, [&] {
    require(!own(stream).capturing, "an event has become part of the program's graph");
    add_step(own(stream), {});
    event->recorded = end_of(own(stream));
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call(__func__, context, [&] {
    require_no_capture();
    run(event->recorded);
  });
}

CUresult cuStreamCreateWithPriority(CUstream* made, unsigned flags, int /*priority*/) {
  return cuStreamCreate(made, flags);
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* found) {
  return call(__func__, context, [&] { *found = own(stream).context; });
}

// Work that fails is lost.
CUresult cuStreamSynchronize(CUstream stream) {
  const CUresult result = call(__func__, context, [&] {
    require_no_capture();
    run(end_of(own(stream)));
  });
  const std::scoped_lock held{state.mutex};
  while (result != CUDA_SUCCESS && !own(stream).work.empty()) drop_step(own(stream));
  return result;
}

CUresult cuStreamQuery(CUstream stream) {
  return call(__func__, context, [&] {
    CUstream_st& asked = own(stream);
    const bool may_run = asked.work.empty() || std::exchange(asked.queried, true);
    return may_run && advance(end_of(asked)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                             unsigned flags) {
  return call(__func__, context, [&] {
    const allocation* const found = state.memory.at(address);
    require(found != nullptr && found->source == origin::pinned && fits(address, sizeof value) &&
                address % sizeof value == 0 && flags == CU_STREAM_WAIT_VALUE_EQ,
            "that wait is not modelled");
    const std::atomic_ref word{*reinterpret_cast<cuuint32_t*>(address)};
    add_step(own(stream), {.awaited = [=] { return word.load() == value; }});
  });
}

// Its callbacks are told of a failure that a test has set under the name "stream".
CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void* data,
                             unsigned /*flags*/) {
  return call(__func__, context, [&] {
    add_step(own(stream), {.on_host = [=](CUresult result) { callback(stream, result, data); }});
    if (!std::exchange(state.calls_back, true)) std::thread{call_back_for_ever}.detach();
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return call(__func__, context, [&] { own(stream).capturing = true; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* /*graph*/) {
  return call(__func__, context, [&] { own(stream).capturing = false; });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return call(__func__, context, [&] {
    if (is_tied_to_capture(own(stream))) return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status =
        own(stream).capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t size, CUstream stream) {
  return call(__func__, context, [&] {
    if (!fits(to, size) || !fits(from, size)) return CUDA_ERROR_INVALID_VALUE;
    enqueue(own(stream), [=] { std::memcpy(bytes_at(to), bytes_at(from), size); });
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t size) {
  return call(__func__, context, [&] {
    if (state.memory.at(from) != nullptr) {
      return start_synchronous_call(CU_STREAM_LEGACY, {to, from},
                                    [=] { std::memcpy(bytes_at(to), bytes_at(from), size); });
    }
    // Pageable memory is staged, once the stream is idle.
    run(end_of(own(CU_STREAM_LEGACY)));
    start_synchronous_call(CU_STREAM_LEGACY, {to},
                           [to, staged = std::vector(bytes_at(from), bytes_at(from) + size)] {
                             std::memcpy(bytes_at(to), staged.data(), staged.size());
                           });
  });
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, std::size_t size) {
  return call(__func__, context, [&] {
    start_synchronous_call(CU_STREAM_LEGACY, {to}, [=] { std::memset(bytes_at(to), value, size); });
  });
}

// A program that is compiled for per-thread default streams calls this one.
CUresult cuMemsetD8_v2_ptds(CUdeviceptr to, unsigned char value, std::size_t size) {
  return call(__func__, context, [&] {
    start_synchronous_call(CU_STREAM_PER_THREAD, {to},
                           [=] { std::memset(bytes_at(to), value, size); });
  });
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* copy, CUstream stream) {
  return call(__func__, context, [&] {
    enqueue(own(stream), [rows = *copy] {
      for (std::size_t row = 0; row < rows.Height; ++row) {
        std::memcpy(bytes_at(rows.dstDevice + row * rows.dstPitch),
                    bytes_at(rows.srcDevice + row * rows.srcPitch), rows.WidthInBytes);
      }
    });
  });
}

CUresult cuModuleLoadData(CUmodule* made, const void* image) {
  return call(__func__, context, [&] {
    synchronise_implicitly();
    if (state.while_compiling != nullptr) unlocked(state.while_compiling);
    const std::string_view ptx = static_cast<const char*>(image);
    if (ptx.find("\n.version 8.0\n") == ptx.npos) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    *made = state.modules.emplace_back(new CUmod_st{current()->id, ptx});
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return call(__func__, context, [&] {
    synchronise_implicitly();
    module->ptx = {};
  });
}

CUresult cuModuleGetFunction(CUfunction* found, CUmodule module, const char* name) {
  return call(__func__, context, [&] {
    synchronise_implicitly();
    if (module->ptx.find(".entry " + std::string{name} + "(") == module->ptx.npos) {
      return CUDA_ERROR_NOT_FOUND;
    }
    *found = state.functions.emplace_back(new CUfunc_st{module->context_id, name});
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                        unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                        CUstream stream, void** parameters, void** /*extra*/) {
  return call(__func__, context, [&] {
    if (kernel->context_id != current()->id || own(stream).context != current()) {
      return CUDA_ERROR_INVALID_HANDLE;
    }
    if (blocks == 0 || threads == 0 || threads > 1024) return CUDA_ERROR_INVALID_VALUE;
    if (kernel->name == "mpixx_move") {
      start_kernel<mpixx::detail::move_work>(own(stream), parameters[0]);
    } else {
      start_kernel<mpixx::detail::reduce_work>(own(stream), parameters[0]);
    }
    // As under CUDA_LAUNCH_BLOCKING=1.
    if (state.failures.contains("launches that do not block")) run(end_of(own(stream)));
    return CUDA_SUCCESS;
  });
}

}  // extern "C"
#pragma GCC visibility pop
