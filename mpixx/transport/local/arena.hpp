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
struct contact;

class arena {
 public:
  /// Collective over the job. Every rank maps the first `common_bytes` bytes.
  arena(job& processes, std::size_t common_bytes);
  /// That of another job, as `describe` gave it in one of its processes.
  explicit arena(const contact& owner);

  void describe(contact& own) const;
  [[nodiscard]] const mapping& start() const noexcept { return start_; }
  [[nodiscard]] std::byte* common() const noexcept;

  /// The offset of `bytes` zeroed bytes, which take memory only when touched. Any thread may call.
  [[nodiscard]] std::uint64_t allocate(std::size_t bytes) const;
  [[nodiscard]] mapping map(std::uint64_t offset, std::size_t bytes) const;
  /// The same at an address that is a multiple of `alignment`, itself one of a page.
  [[nodiscard]] mapping map(std::uint64_t offset, std::size_t bytes, std::size_t alignment) const;
  void free(std::uint64_t offset, std::size_t bytes) const noexcept;

 private:
  void extend_to(std::uint64_t end) const;

  descriptor file_;
  mapping start_;
};

/// Puts private zeros in the place of a range that nobody else uses now, but that may be pointed
/// to.
void blank(const mapping& range) noexcept;

}  // namespace mpixx::detail
