// Orders the library's work after the program's cudaMemset and cudaMemcpy.
//
// Those calls run in a default stream, and may return before they are done. Waiting for that stream
// in every transfer would wait for the kernels of all blocking streams too, which ends the overlap
// of computing and communicating. So CUDA is told, once, to finish such calls before they return.
// That also covers what the program does later: before each start of a persistent request, say, or
// in the memory of a window.
#pragma once

#include "mpixx/core/device/allocation.hpp"

struct CUstream_st;

namespace mpixx::detail {

/// Waits for pending cudaMemset and cudaMemcpy calls on an allocation, and makes later ones
/// synchronous.
void make_calls_synchronous(const device_allocation& memory);

/// This must be called before one of the program's streams waits for a message. A default stream
/// may queue behind that wait, so this makes sure that the library will not need to wait for one.
void prepare_for_hold(CUctx_st* context, CUstream_st* stream);

}  // namespace mpixx::detail
