// The memory that a rank has attached to a dynamic window.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "mpixx/type/detail/buffer.hpp"

namespace mpixx::detail {

struct address_range {
  std::uint64_t start = 0;
  std::uint64_t size = 0;
};

class attached_regions {
 public:
  void attach(const void* base, std::int64_t size);
  void detach(const void* base);

  /// The first run of `count` elements at `address` that is not all attached, if there is one.
  [[nodiscard]] std::optional<address_range> find_unattached(std::int64_t address,
                                                             std::int64_t count,
                                                             const type_state& type) const;
  /// The error text for such a run. `owner` is the rank that these regions belong to.
  [[nodiscard]] std::string explain(address_range missing, int owner) const;
  [[nodiscard]] bool covers(address_range wanted) const noexcept;

 private:
  /// Maps the start of each nonempty region to its end.
  std::map<std::uint64_t, std::uint64_t> ends_;
  /// Regions that overlap one in `ends_`. The standard forbids them, so there are few.
  std::multimap<std::uint64_t, std::uint64_t> overlapping_;
  std::multiset<std::uint64_t> empty_;  ///< Empty regions, kept so that they can be detached.
};

}  // namespace mpixx::detail
