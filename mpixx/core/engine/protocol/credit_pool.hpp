// Shares MPIXX_UNEXPECTED_LIMIT among the peers that may send to a lane.
//
// Where equal shares are ample, that is all. In a larger job they take half of the limit, and the
// rest is a pool. A peer whose send was starved gets extra credit from it, and when the pool runs
// low, peers that have fallen silent are asked to give theirs back. The credit of all peers
// together therefore stays within the limit. What a share lacks to be ample, the sender buffers
// itself, as credit_loans.hpp says.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <span>

#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

class peer;

/// What one peer has from the pool.
struct extra_credit {
  std::size_t bytes = 0;
  bool is_tracked = false;  ///< The peer is listed as a holder, or has yet to answer a recall.
};

class credit_pool {
 public:
  /// More credit than this makes a sender no faster.
  static constexpr std::size_t ample = 256 << 10;
  /// A peer keeps its extra credit until it has been silent for this long.
  static constexpr std::chrono::milliseconds lease{100};

  credit_pool(std::size_t limit, int processes) noexcept;

  /// Both ends of a link start with this credit.
  [[nodiscard]] std::size_t share() const noexcept { return share_; }
  [[nodiscard]] bool is_in_use() const noexcept { return size_ != 0; }
  [[nodiscard]] std::size_t limit() const noexcept { return limit_; }
  /// What a share lacks to be ample.
  [[nodiscard]] std::size_t shortfall() const noexcept {
    return is_in_use() ? std::min(limit_, ample) - share_ : 0;
  }
  /// Answers a send of `bytes` that lacked credit.
  void on_starved(peer& sender, std::size_t bytes);
  static void on_packet(peer& from, const packet_header& header, std::span<const std::byte>);

 private:
  using clock = std::chrono::steady_clock;
  struct holder {
    peer* who;
    std::size_t activity;  ///< This differs once a message of the peer has been received.
    clock::time_point since;
  };

  void list(peer& who);
  void take_back(peer& who, std::size_t bytes) noexcept;
  void recall_from_silent();

  std::size_t limit_;
  std::size_t share_;
  std::size_t most_extra_ = 0;
  std::size_t size_ = 0;
  std::size_t lent_ = 0;
  std::list<holder> holders_;  ///< The one that was looked at longest ago is first.
};

}  // namespace mpixx::detail
