// What the tests that need the driver's double have in common. They run on two ranks.
#pragma once

#include <mpi.h>

#include "test/gpu/program.hpp"

using program::bytes;
using program::gpu;
using program::kind;
using program::memory;
using program::pattern;

inline constexpr int large = 1 << 20;
inline int rank = 0;
inline int other = 0;
inline bool is_local = true;
inline int thread_level = MPI_THREAD_SERIALIZED;  ///< A program may change it before `main`.

inline long calls(const char* name) {
  return reinterpret_cast<long (*)(const char*)>(program::driver_function("double_calls"))(name);
}

/// While this lasts, one of the driver's functions fails.
class failing {
 public:
  explicit failing(const char* name, bool here = true) : name_{name} {
    if (here) set(CUDA_ERROR_ILLEGAL_ADDRESS);
  }
  failing(const failing&) = delete;
  failing& operator=(const failing&) = delete;
  ~failing() { set(CUDA_SUCCESS); }

 private:
  void set(CUresult result) const {
    using function = void (*)(const char*, CUresult);
    reinterpret_cast<function>(program::driver_function("double_fail"))(name_, result);
  }
  const char* name_;
};

/// After so many more calls of one of the driver's functions, the next one fails.
inline void fail_once(const char* name, long after) {
  using function = void (*)(const char*, long);
  reinterpret_cast<function>(program::driver_function("double_fail_once"))(name, after);
}

/// While this lasts, the program captures a graph.
class capturing {
 public:
  explicit capturing(CUstream stream) : stream_{stream} {
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  }
  capturing(const capturing&) = delete;
  capturing& operator=(const capturing&) = delete;
  ~capturing() {
    CUgraph graph = nullptr;
    DRIVER(cuStreamEndCapture, stream_, &graph);
  }

 private:
  CUstream stream_;
};

inline int exchange(const void* in, void* out, int size, int with = other) {
  return MPI_Sendrecv(in, size, MPI_BYTE, with, 0, out, size, MPI_BYTE, with, 0, MPI_COMM_WORLD,
                      MPI_STATUS_IGNORE);
}

/// Exchanges fresh data between fresh allocations, and says whether it arrived.
inline bool exchanges(const gpu& device, int size, unsigned seed, kind sort = kind::device) {
  const memory in{device, sort, pattern(size, seed + rank)};
  const memory out{device, sort, static_cast<std::size_t>(size)};
  return exchange(in.data(), out.data(), size) == MPI_SUCCESS &&
         out.read() == pattern(size, seed + other);
}
