// An ordered set of processes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "mpixx/comm/status.hpp"
#include "mpixx/detail/standard_library.hpp"

namespace mpixx {
namespace detail {
struct member_list;
struct process_id;
struct session_state;
}  // namespace detail

/// How two groups or communicators relate. The values are those of the standard ABI.
enum class likeness : std::uint8_t { identical = 201, congruent, similar, unequal };

/// The ranks `first`, `first + stride` and so on, as far as `last`.
struct rank_range {
  int first;
  int last;
  int stride = 1;
};

/// An ordered set of processes. Copies share one immutable list of members, and no call
/// communicates.
class MPIXX_ENTRY_CLASS group {
 public:
  /// Makes the empty group.
  group() = default;

  /// The number of members.
  [[nodiscard]] int size() const noexcept { return size_; }
  /// Whether there are no members.
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  /// The calling process's rank, or `undefined` if it is no member.
  [[nodiscard]] int rank() const noexcept { return rank_; }

  /// The rank that `other` gives our member `rank`, or `undefined`. `proc_null` stays as it is.
  [[nodiscard]] int translate(int rank, const group& other) const;

  /// Gives the group of these ranks, in this order.
  [[nodiscard]] group include(std::span<const int> ranks) const;
  /// Gives the group without these ranks.
  [[nodiscard]] group exclude(std::span<const int> ranks) const;
  /// Gives the group of the ranks in these ranges.
  [[nodiscard]] group include(std::span<const rank_range> ranges) const;
  /// Gives the group without the ranks in these ranges.
  [[nodiscard]] group exclude(std::span<const rank_range> ranges) const;

  /// The union: the left group, and then the other members of the right one.
  friend group operator|(const group& left, const group& right);
  /// The intersection, ordered as in the left group.
  friend group operator&(const group& left, const group& right);
  /// The difference, ordered as in the left group.
  friend group operator-(const group& left, const group& right);
  /// Compares two groups, as MPI_Group_compare does.
  friend likeness compare(const group& left, const group& right) noexcept;
  /// Whether both have the same members in the same order.
  friend bool operator==(const group& left, const group& right) noexcept {
    return compare(left, right) == likeness::identical;
  }

  // The members below serve the library.

  explicit group(std::shared_ptr<const detail::member_list> members) noexcept;
  [[nodiscard]] detail::process_id member(int rank) const noexcept;
  /// Gives `undefined` for a process that is no member.
  [[nodiscard]] int rank_of(detail::process_id process) const noexcept;

  /// The C session whose process set the group comes from, if any. Derived groups inherit it.
  std::shared_ptr<detail::session_state> session;

 private:
  std::shared_ptr<const detail::member_list> members_;  ///< It may be null if there are none.
  int size_ = 0;
  int rank_ = undefined;
};

}  // namespace mpixx
