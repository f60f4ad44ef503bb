// Asks for loans of credit, grants them, and spends them.
#include "mpixx/core/engine/protocol/credit_loans.hpp"

#include <algorithm>
#include <atomic>
#include <vector>

#include "mpixx/core/engine/protocol/self_owned.hpp"
#include "mpixx/core/engine/protocol/send.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {
namespace {

// These are the variants of a `credit` packet that does not just give credit back.
constexpr std::uint8_t loan_request = 1;
constexpr std::uint8_t loan_answer = 2;

constexpr std::size_t largest_loan = 1 << 30;

/// Several lanes count here. Nothing else is published through it, so its accesses are relaxed.
constinit std::atomic<std::size_t> bytes_in_copies = 0;

void send_credit(peer& to, std::uint8_t variant, std::size_t bytes) {
  packet_header header = header_of(packet_kind::credit, 0, bytes);
  header.variant = variant;
  to.send_fields(header);
}

}  // namespace

void credit_loans::settle(entry send) noexcept {
  if (!std::exchange(send->is_settled, true)) settled_.splice(settled_.end(), starved_, send);
}

void credit_loans::review(lane& main) {
  bool has_asked = false;
  main.for_each_lane([&](lane& each) {
    for (const auto& other : each.peers.all()) {
      credit_loans& loans = other->loans;
      const bool asks = !loans.starved_.empty() && !loans.has_asked_;
      if ((!asks && !loans.owes_answer()) || other->is_lost || other->path.may_be_gone()) continue;
      if (loans.owes_answer()) loans.answer_if_due(*other);
      if (!asks) continue;
      has_asked = loans.has_asked_ = true;
      send_credit(*other, loan_request, 0);
    }
  });
  // A copy must be sent even while the program computes.
  if (has_asked) main.helper.start();
}

/// Loans double, so that a program that needs much gets it soon. The wait for one doubles if the
/// peer's messages were received since the last, so a slow receiver gives only a few.
void credit_loans::answer_if_due(peer& asker) {
  const std::size_t taken_now = taken + asker.credit_owed;
  const bool receives = taken_now != taken_when_asked_;
  if (!receives && ++idle_reviews_ < reviews_before_loan_) return;
  taken_when_asked_.reset();
  if (receives) return send_credit(asker, loan_answer, 0);
  if (std::exchange(taken_when_lent_, taken_now).value_or(taken_now) != taken_now) {
    reviews_before_loan_ *= 2;
  }
  send_credit(asker, loan_answer,
              std::exchange(next_loan_, std::min(2 * next_loan_, largest_loan)));
}

void credit_loans::copy_starved(peer& lender, std::size_t& budget) {
  while (!starved_.empty()) {
    send_operation& oldest = *starved_.front().send;
    if (!oldest.begun || credit_for(oldest.data.size) > budget) return;
    settle(starved_.begin());
    if (!oldest.awaits_match()) continue;
    std::vector<std::byte> bytes(oldest.data.size);
    try {
      pack(oldest.data, 0, bytes);
    } catch (const error&) {
      continue;  // Device memory could not be read, which the rendezvous will report.
    }
    const std::size_t cost = credit_for(bytes.size());
    const buffer copied = buffer::of_bytes(bytes.data(), bytes.size());
    auto copy = make_self_owned<send_operation>(
        [kept = std::move(bytes), this, &lender, cost,
         is_refunded = &budget == &for_copies_](operation& /*sent*/) {
          if (is_refunded) for_copies_ += cost;
          take_grant(lender, 0);
          --copies_;
          bytes_in_copies.fetch_sub(cost, std::memory_order_relaxed);
        },
        lender, oldest.key_, copied, false);
    budget -= cost;
    ++copies_;
    bytes_in_copies.fetch_add(cost, std::memory_order_relaxed);
    // A copy must be sent even while the program computes.
    lender.engine.helper.try_to_start();
    oldest.hand_over_to(*copy.release());
  }
}

void credit_loans::take_grant(peer& lender, std::size_t bytes) noexcept {
  withheld_ += bytes;
  const std::size_t usable = std::min(withheld_, for_copies_);
  withheld_ -= usable;
  for_copies_ -= usable;
  if (!lender.is_lost) lender.credit += usable;
}

std::size_t credit_loans::give_back(peer& lender, std::size_t bytes) noexcept {
  const std::size_t never_used = std::min(bytes, withheld_);
  const std::size_t unspent = std::min(bytes - never_used, lender.credit);
  withheld_ -= never_used;
  lender.credit -= unspent;
  for_copies_ += unspent;
  return never_used + unspent;
}

// The first loans of thousands of peers must not add up either.
void credit_loans::copy_on_loan(peer& lender) {
  const std::size_t held = bytes_in_copies.load(std::memory_order_relaxed);
  if (has_borrowed_ || held < lender.engine.peers.credit.limit()) copy_starved(lender, for_copies_);
}

void credit_loans::on_credit(peer& from, const packet_header& header,
                             std::span<const std::byte> /*nothing*/) {
  credit_loans& loans = from.loans;
  const bool is_for_copies = header.variant == loan_answer && from.engine.peers.credit.is_in_use();
  std::size_t& budget = is_for_copies ? loans.for_copies_ : from.credit;
  budget += header.size;
  if (header.variant == loan_request) {
    loans.taken_when_asked_ = loans.taken + from.credit_owed;
    loans.idle_reviews_ = 0;
  } else if (header.variant == loan_answer) {
    loans.has_asked_ = false;
    loans.has_borrowed_ |= header.size != 0;
    if (header.size != 0) loans.copy_starved(from, budget);
  }
}

bool credit_loans::any_copy_is_pending(lane& main) {
  if (bytes_in_copies.load(std::memory_order_relaxed) == 0) return false;
  bool any = false;
  main.for_each_lane([&](const lane& each) {
    for (const auto& other : each.peers.all()) {
      any |= other->loans.copies_ != 0 && !other->path.may_be_gone();
    }
  });
  return any;
}

}  // namespace mpixx::detail
