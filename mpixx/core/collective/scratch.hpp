// Temporary memory for collectives. Large pieces are kept for the next call, which then does not
// fault their pages in again.
#pragma once

#include <cstddef>

#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail::collective {

/// Owns all that it has handed out, until it is cleared. Failure to allocate is errc::no_mem.
class scratch_memory {
 public:
  scratch_memory() = default;
  scratch_memory(const scratch_memory&) = delete;
  scratch_memory& operator=(const scratch_memory&) = delete;
  ~scratch_memory() { clear(); }

  buffer bytes(std::size_t size);
  /// Room for the same count of the same type, wherever that type puts its data. It may be on
  /// the device that the model is on.
  buffer like(const buffer& model);

  void clear() noexcept {
    if (newest_ != nullptr) release();
  }

  struct piece;

 private:
  std::byte* allocate(std::size_t size);
  std::byte* allocate_beside(const buffer& model, std::size_t size);
  void release() noexcept;

  piece* newest_ = nullptr;
};

}  // namespace mpixx::detail::collective
