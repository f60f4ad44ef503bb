// Tags for the messages that carry bulk data.
#pragma once

#include <cstdint>
#include <set>

namespace mpixx::detail {

/// Some providers keep a tag's high bits for themselves, so tags have 32 bits and come round again.
/// A transfer from a stopped process can outlast a whole round of others.
class tag_source {
 public:
  /// With a random start, a stray message matches nothing.
  explicit tag_source(std::uint32_t start) noexcept : last_{start} {}

  /// Gives a tag that is neither in use nor 0.
  std::uint32_t take() {
    do {
      ++last_;
    } while (last_ == 0 || !in_use_.insert(last_).second);
    return last_;
  }
  void give_back(std::uint32_t tag) noexcept { in_use_.erase(tag); }

 private:
  std::uint32_t last_;
  std::set<std::uint32_t> in_use_;
};

}  // namespace mpixx::detail
