// A buffer as a GPU's copy engine and kernels see it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mpixx/core/device/device_context.hpp"
#include "mpixx/type/reduction.hpp"

namespace mpixx::detail {

struct device_stream;

/// A view must outlive the GPU work that uses it.
class device_view {
 public:
  /// `data` is memory that the context's kernels can reach, or else one run. Updates of this
  /// view go into `stream`.
  device_view(device_context& context, const buffer& data, chosen_stream stream = {});

  /// Starts to set `bytes` bytes of this stream, from `offset` on, to `from op this`. The operation
  /// is `replace`, or one for which `reduces_on_device` holds.
  void start_update(std::size_t offset, const device_view& from, std::size_t from_offset,
                    std::size_t bytes,
                    predefined_reduction operation = predefined_reduction::replace) const;

  [[nodiscard]] device_context& context() const noexcept { return context_; }

 private:
  [[nodiscard]] device_stream stream_from(std::size_t offset) const noexcept;

  device_context& context_;
  buffer data_;
  chosen_stream stream_;
  lent_memory nodes_;
  std::uint64_t offset_bits_ = 0;  ///< The bitwise or of every run's address and length.
};

/// Compiles the kernels. The first call for a context takes seconds, so no lock may be held.
void load_kernels(device_context& context);

/// Whether there is a kernel for the elements of a type.
bool reduces_on_device(const type_state& type) noexcept;

/// The context for a buffer whose kind is `device`.
inline device_context& context_of(const buffer& data) { return device_context::of(data.first()); }

}  // namespace mpixx::detail
