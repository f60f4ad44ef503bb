// Device memory and streams that belong to the program, under the native API's device types.
#pragma once

#include <cstddef>
#include <optional>

struct CUstream_st;

namespace mpixx::detail {

/// Starts CUDA if need be. With no `device`, it uses the current context, or else device 0.
void* allocate_on_device(std::size_t count, std::size_t width, std::optional<int> device);
void free_on_device(void* memory) noexcept;

/// Whether all the work in a stream has finished.
bool is_idle(CUstream_st* stream);

[[noreturn]] void refuse_device_range(std::size_t first, std::size_t count, std::size_t size);

}  // namespace mpixx::detail
