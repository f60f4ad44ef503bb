// Grants extra credit, recalls it, and gives it back.
#include "mpixx/core/engine/protocol/credit_pool.hpp"

#include <algorithm>

#include "mpixx/core/engine/protocol/send.hpp"

namespace mpixx::detail {
namespace {

/// The variants of an `extra_credit` packet, whose size is an amount of credit.
enum class step : std::uint8_t { grant, recall, give_back };

void send_step(peer& to, step what, std::size_t bytes) {
  packet_header header = header_of(packet_kind::extra_credit, 0, bytes);
  header.variant = static_cast<std::uint8_t>(what);
  to.send_fields(header);
}

std::size_t activity_of(const peer& who) noexcept { return who.loans.taken + who.credit_owed; }

}  // namespace

credit_pool::credit_pool(std::size_t limit, int processes) noexcept
    : limit_{limit}, share_{limit / processes} {
  if (share_ >= std::min(limit, ample)) return;
  share_ /= 2;
  size_ = limit - share_ * processes;
  most_extra_ = std::min(size_, ample - share_);
}

// Credit at least doubles, and a first grant has room for a few messages like the starved one.
void credit_pool::on_starved(peer& sender, std::size_t bytes) {
  if (size_ == 0 || sender.path.other().job != sender.engine.self().job) return;
  if (lent_ > size_ / 4 * 3) recall_from_silent();
  extra_credit& extra = sender.extra;
  const std::size_t wanted = std::max(share_ + extra.bytes, 4 * credit_for(bytes));
  const std::size_t granted = std::min({wanted, most_extra_ - extra.bytes, size_ - lent_});
  if (granted == 0) return;
  lent_ += granted;
  extra.bytes += granted;
  sender.credit_batch = (share_ + extra.bytes) / 4;
  if (!extra.is_tracked) list(sender);
  send_step(sender, step::grant, granted);
}

void credit_pool::list(peer& who) {
  who.extra.is_tracked = who.extra.bytes != 0;
  if (who.extra.is_tracked) holders_.push_back({&who, activity_of(who), clock::now()});
}

void credit_pool::take_back(peer& who, std::size_t bytes) noexcept {
  lent_ -= bytes;
  who.extra.bytes -= bytes;
  who.credit_batch = (share_ + who.extra.bytes) / 4;
}

void credit_pool::recall_from_silent() {
  constexpr int most_looks = 8;
  const clock::time_point due = clock::now() - lease;
  for (int looks = 0; looks < most_looks && !holders_.empty() && holders_.front().since < due;
       ++looks) {
    peer& who = *holders_.front().who;
    const bool is_silent = holders_.front().activity == activity_of(who);
    holders_.pop_front();
    if (who.is_lost) take_back(who, who.extra.bytes);
    if (is_silent) {
      // Credit that has yet to go back to the peer needs no asking.
      const std::size_t owed = std::min(who.credit_owed, who.extra.bytes);
      who.credit_owed -= owed;
      who.loans.taken += owed;
      take_back(who, owed);
    }
    if (is_silent && who.extra.bytes != 0 && !who.path.may_be_gone()) {
      send_step(who, step::recall, who.extra.bytes);
    } else {
      list(who);
    }
  }
}

void credit_pool::on_packet(peer& from, const packet_header& header,
                            std::span<const std::byte> /*nothing*/) {
  const std::size_t bytes = header.size;
  switch (static_cast<step>(header.variant)) {
    case step::grant:
      return from.loans.take_grant(from, bytes);
    case step::recall:
      return send_step(from, step::give_back, from.loans.give_back(from, bytes));
    case step::give_back:
      from.engine.peers.credit.take_back(from, bytes);
      return from.engine.peers.credit.list(from);
  }
}

}  // namespace mpixx::detail
