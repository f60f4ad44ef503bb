// Lends credit beyond MPIXX_UNEXPECTED_LIMIT to a sender that would otherwise deadlock.
//
// A *starved* send is one that would have been eager if it had had credit. A rank that is idle with
// such sends asks their receiver for a loan. The receiver declines if it takes any message of that
// rank, and lends if it stays idle in MPI without doing so. The sender then copies its starved
// sends, which completes them. What is left of the loan is credit, except in a job so large that
// credit is pooled: there it serves only for more copies, so that many peers' loans do not add up
// at the receiver. In such a job each sender also starts with a small loan, which makes up for its
// small share. Credit from the pool replaces that loan, byte for byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>

#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

class lane;
class peer;
class send_operation;

/// The receiver knows a starved send by the address of its entry, so a copy can take its place.
struct starved_send {
  send_operation* send;
  bool is_settled = false;  ///< It is a copy, or has been answered or cancelled.
};

/// Both directions of the loans between this lane and one peer.
class credit_loans {
 public:
  using entry = std::list<starved_send>::iterator;

  entry add(send_operation& send) { return starved_.insert(starved_.end(), {&send}); }
  /// Keeps a send from being copied.
  void settle(entry send) noexcept;
  void remove(entry send) noexcept { (send->is_settled ? settled_ : starved_).erase(send); }

  /// Gives the loan that a sender starts with.
  void open(std::size_t bytes) noexcept { for_copies_ = bytes; }
  /// Takes credit from the pool. As much as is in copies becomes credit only when those are sent.
  void take_grant(peer& lender, std::size_t bytes) noexcept;
  /// Turns up to so much of that credit into a loan again, and says how much.
  std::size_t give_back(peer& lender, std::size_t bytes) noexcept;
  /// Follows the request of a starved send, which may be gone when this returns.
  void copy_on_loan(peer& lender);

  /// Whether the peer waits for an answer, which may end its wait.
  [[nodiscard]] bool owes_answer() const noexcept { return taken_when_asked_.has_value(); }

  /// Asks and answers on all lanes. An idle thread calls this, at most every 50 ms.
  static void review(lane& main);
  static void on_credit(peer& from, const packet_header& header, std::span<const std::byte>);
  /// Whether this process holds copies of starved sends that their receivers may yet take.
  static bool any_copy_is_pending(lane& main);

  /// With the credit that is owed, this changes whenever a message of the peer is received.
  std::size_t taken = 0;

 private:
  void answer_if_due(peer& asker);
  /// Completes the oldest starved sends from copies, whose size is taken from `budget`.
  void copy_starved(peer& lender, std::size_t& budget);

  std::list<starved_send> starved_;
  std::list<starved_send> settled_;
  bool has_asked_ = false;
  bool has_borrowed_ = false;  ///< The peer has granted more than the first loan.
  std::size_t for_copies_ = 0;
  std::size_t copies_ = 0;
  std::size_t withheld_ = 0;  ///< So much has been granted, and is not yet credit.

  std::optional<std::size_t> taken_when_asked_;
  std::optional<std::size_t> taken_when_lent_;
  std::uint64_t idle_reviews_ = 0;
  std::uint64_t reviews_before_loan_ = 4;
  std::size_t next_loan_ = 16 << 20;
};

}  // namespace mpixx::detail
