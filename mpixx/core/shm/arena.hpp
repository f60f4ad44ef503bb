// The one sparse memory file that a job's ranks on a machine share.
//
// Any rank takes a free range of it, and others map that range by its offset, so no descriptor
// travels after start-up. A range that is freed gives its pages back, and is used again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/base/system/mapping.hpp"

namespace mpixx::detail {

class job;
struct contact;

class arena {
 public:
  /// Opens this job's arena, and waits for no other rank. Every rank maps the first `common_bytes`
  /// bytes.
  arena(job& processes, std::size_t common_bytes);
  /// Opens another job's arena, from what `describe` gave in one of its processes.
  explicit arena(const contact& owner);

  void describe(contact& own) const;
  /// False if the program has closed the descriptor, whatever has its number now.
  [[nodiscard]] bool is_still_open() const noexcept;
  [[nodiscard]] const mapping& start() const noexcept { return start_; }
  [[nodiscard]] std::byte* common() const noexcept;
  /// How many of the job's ranks have come to this arena.
  [[nodiscard]] std::size_t members() const noexcept;

  /// Gives the offset of `bytes` zeroed bytes, which take memory only when touched. Any thread may
  /// call this.
  [[nodiscard]] std::uint64_t allocate(std::size_t bytes) const;
  [[nodiscard]] mapping map(std::uint64_t offset, std::size_t bytes) const;
  /// Maps at an address that is a multiple of `alignment`, which is a multiple of the page size.
  [[nodiscard]] mapping map(std::uint64_t offset, std::size_t bytes, std::size_t alignment) const;
  /// Gives back the pages of a range, which then reads as zeros. Returns false if that failed.
  bool discard(std::uint64_t offset, std::size_t bytes) const noexcept;
  /// Frees a range that no process will touch again.
  void free(std::uint64_t offset, std::size_t bytes) const noexcept;

 private:
  void extend_to(std::uint64_t end) const;

  std::shared_ptr<const descriptor> file_;
  std::uint64_t inode_ = 0;
  mapping start_;
};

/// A range that several processes map. The last one to let go of it frees it, so all must have
/// mapped it before any lets go.
class shared_range {
 public:
  /// The range's first bytes count its users.
  static constexpr std::size_t reserved_bytes = 128;

  shared_range(const arena& memory, std::uint64_t offset, mapping mapped) noexcept;
  shared_range(const shared_range&) = delete;
  shared_range& operator=(const shared_range&) = delete;
  ~shared_range();

  [[nodiscard]] std::byte* data() const noexcept { return mapped_.data(); }
  /// Gives back the pages from an offset on, whether or not all users will let go.
  void discard(std::size_t first) const noexcept {
    memory_.discard(offset_ + first, mapped_.size() - first);
  }

 private:
  const arena& memory_;
  std::uint64_t offset_;
  mapping mapped_;
};

/// Asks that the range's pages lie in the caller's NUMA domain, whichever process touches them
/// first.
void prefer_own_numa_domain(const mapping& range) noexcept;

}  // namespace mpixx::detail
