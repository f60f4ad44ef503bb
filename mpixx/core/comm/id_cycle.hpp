// Gives out numbers cyclically, so that each is reused as late as possible.
#pragma once

#include <cstdint>
#include <unordered_set>

namespace mpixx::detail {

/// The numbers are those from 1 to `count` - 1.
class id_cycle {
 public:
  using id_set = std::unordered_set<std::uint32_t>;

  /// `count` is a multiple of `stretch`.
  id_cycle(std::uint32_t count, std::uint32_t stretch) noexcept
      : count_{count}, stretch_{stretch} {}

  /// From the second lap on, `find_used` is called once for each stretch of numbers. Those that it
  /// gives are passed over, even if they have become free since.
  template <class Search>
  std::uint32_t take(Search find_used) {
    for (;;) {
      if (taken_ >= count_ && taken_ % stretch_ == 0) used_ = find_used();
      const auto id = static_cast<std::uint32_t>(taken_++ % count_);
      if (id != 0 && !used_.contains(id)) return id;
    }
  }

 private:
  std::uint32_t count_;
  std::uint32_t stretch_;
  std::uint64_t taken_ = 0;
  id_set used_;
};

}  // namespace mpixx::detail
