// CUDA as a program uses it, be that the test double or a real driver. It is loaded on first use.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

#define DRIVER_SYMBOL(name) #name
#define DRIVER(name, ...)                                      \
  ::program::check(#name, reinterpret_cast<decltype(&(name))>( \
                              ::program::driver_function(DRIVER_SYMBOL(name)))(__VA_ARGS__))

namespace program {

inline void* driver_function(const char* name) {
  static void* const driver = ::dlopen("libcuda.so.1", RTLD_NOW);
  void* const function = driver != nullptr ? ::dlsym(driver, name) : nullptr;
  if (function == nullptr) throw std::runtime_error{std::string{"no CUDA driver with "} + name};
  return function;
}

inline void check(const char* call, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  throw std::runtime_error{std::string{call} + " gave error " + std::to_string(result)};
}

/// Makes a device's primary context current, and has a stream in it.
class gpu {
 public:
  /// Any number will do, since devices are counted round.
  explicit gpu(int number, unsigned stream_flags = CU_STREAM_NON_BLOCKING) {
    DRIVER(cuInit, 0);
    int devices = 0;
    DRIVER(cuDeviceGetCount, &devices);
    DRIVER(cuDeviceGet, &device, number % devices);
    DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    DRIVER(cuCtxPushCurrent, context);
    DRIVER(cuStreamCreate, &stream, stream_flags);
  }
  gpu(const gpu&) = delete;
  gpu& operator=(const gpu&) = delete;
  ~gpu() { DRIVER(cuCtxPopCurrent, &context); }

  void start_copy(void* to, const void* from, std::size_t bytes) const {
    DRIVER(cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(to), reinterpret_cast<CUdeviceptr>(from),
           bytes, stream);
  }
  void wait() const { DRIVER(cuStreamSynchronize, stream); }

  CUdevice device = 0;
  CUcontext context = nullptr;
  CUstream stream = nullptr;
};

enum class kind : std::uint8_t { host, pinned, device, managed, pool };

using bytes = std::vector<unsigned char>;

/// The same for the same seed.
inline bytes pattern(std::size_t size, unsigned seed) {
  bytes made(size + sizeof(std::uint64_t));
  unsigned char* const start = made.data();
  std::uint64_t state = seed;
  for (std::size_t at = 0; at < size; at += sizeof state) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const std::uint64_t mixed = state ^ state >> 32;
    std::memcpy(start + at, &mixed, sizeof mixed);
  }
  made.resize(size);
  return made;
}

class memory {
 public:
  memory(const gpu& owner, kind sort, std::size_t size) : owner_{owner}, sort_{sort}, size_{size} {
    CUdeviceptr address = 0;
    if (sort == kind::host) data_ = std::malloc(size);
    if (sort == kind::pinned) DRIVER(cuMemHostAlloc, &data_, size, 0);
    if (sort == kind::device) DRIVER(cuMemAlloc, &address, size);
    if (sort == kind::managed) DRIVER(cuMemAllocManaged, &address, size, CU_MEM_ATTACH_GLOBAL);
    if (sort == kind::pool) DRIVER(cuMemAllocAsync, &address, size, owner.stream);
    if (address != 0) data_ = reinterpret_cast<void*>(address);
    owner.wait();
  }
  memory(const gpu& owner, kind sort, const bytes& content) : memory{owner, sort, content.size()} {
    write(content);
  }
  memory(const memory&) = delete;
  memory& operator=(const memory&) = delete;
  ~memory() {
    if (sort_ == kind::host) std::free(data_);
    if (sort_ == kind::pinned) DRIVER(cuMemFreeHost, data_);
    if (sort_ > kind::pinned) DRIVER(cuMemFree, address());
  }

  [[nodiscard]] char* data() const { return static_cast<char*>(data_); }
  [[nodiscard]] CUdeviceptr address() const { return reinterpret_cast<CUdeviceptr>(data_); }

  void write(const bytes& content) const {
    owner_.start_copy(data_, content.data(), content.size());
    owner_.wait();
  }
  /// As cudaMemcpy does from pageable memory, this may return before the content is in place.
  void write_in_default_stream(const bytes& content) const {
    DRIVER(cuMemcpy, address(), reinterpret_cast<CUdeviceptr>(content.data()), content.size());
  }
  [[nodiscard]] bytes read() const {
    bytes content(size_);
    owner_.start_copy(content.data(), data_, size_);
    owner_.wait();
    return content;
  }

 private:
  const gpu& owner_;
  kind sort_;
  std::size_t size_;
  void* data_ = nullptr;
};

}  // namespace program
