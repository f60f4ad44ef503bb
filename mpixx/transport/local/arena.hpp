// The one sparse memory file that a job's ranks on a machine share.
//
// Any rank takes a fresh range of it, and others map that range by its offset, so no descriptor
// travels after start-up. Offsets are never reused; a freed range gives its pages back.
#pragma once

#include <cstddef>
#include <cstdint>

#include "mpixx/base/descriptor.hpp"
#include "mpixx/base/mapping.hpp"

namespace mpixx::detail {

class job;

class arena {
 public:
  /// Collective over the job. Every rank maps the first `common_bytes` bytes.
  arena(job& processes, std::size_t common_bytes);

  [[nodiscard]] std::byte* common() const noexcept;

  /// The offset of `bytes` zeroed bytes, which take memory only when touched. Any thread may call.
  [[nodiscard]] std::uint64_t allocate(std::size_t bytes) const;
  [[nodiscard]] mapping map(std::uint64_t offset, std::size_t bytes) const;
  void free(std::uint64_t offset, std::size_t bytes) const noexcept;

 private:
  void extend_to(std::uint64_t end) const;

  descriptor file_;
  mapping start_;
};

}  // namespace mpixx::detail
