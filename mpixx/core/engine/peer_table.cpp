// Adds peers, dispatches their packets, and keeps the lists of those that need attention.
#include "mpixx/core/engine/peer_table.hpp"

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {
namespace {

class link_to_nowhere final : public link {
 public:
  explicit link_to_nowhere(process_id other) noexcept : link{other, {64, 64}} {}
  std::byte* reserve(std::size_t /*bytes*/) override { return nullptr; }
  void commit(const packet_header& /*header*/, std::size_t /*bytes*/, bool /*may_batch*/) override {
  }
  [[nodiscard]] traffic_counts traffic() const noexcept override { return {}; }
  [[nodiscard]] bool may_be_gone() const noexcept override { return true; }
};

[[gnu::noinline]] void receive_first(peer_table& peers, link& from, const packet_header& header,
                                     std::span<const std::byte> payload) {
  peers.on(from);
  peers.receive(from, header, payload);
}

}  // namespace

peer_table::peer_table(lane& owner)
    : owner_{owner},
      credit{setting{"MPIXX_UNEXPECTED_LIMIT"}.number(), owner.transports.processes().size()} {}

[[gnu::noinline]] peer& peer_table::add(link& path) {
  // Both ends must agree on their credit, and another job may have another limit.
  const std::size_t share =
      path.other().job == owner_.self().job ? credit.share() : credit_pool::ample;
  peer& made = *all_.emplace_back(std::make_unique<peer>(owner_, path, share, all_.size()));
  if (path.other().job == owner_.self().job) made.loans.open(credit.shortfall());
  path.owner = &made;
  if (!owner_.side.exists()) instruments.peers.add();
  if (owner_.faults != nullptr && owner_.faults->has_failed(path.other())) {
    made.is_lost = true;
    made.credit = 0;
    owner_.faults->review_soon();
  }
  return made;
}

bool peer_table::lose(peer& other) {
  other.is_lost = true;
  other.credit = 0;  // So no send takes the short way.
  return given_up_.insert(&other).second;
}

peer& peer_table::lost(process_id other) {
  std::unique_ptr<link>& path = links_to_nowhere_[other];
  if (!path) path = std::make_unique<link_to_nowhere>(other);
  return on(*path);
}

void peer_table::receive(link& from, const packet_header& header,
                         std::span<const std::byte> payload) {
  // Both ways end in a jump, so that the usual one saves no register.
  if (from.owner == nullptr) [[unlikely]] {
    return receive_first(*this, from, header, payload);
  }
  peer& sender = *static_cast<peer*>(from.owner);
  if (header.kind < handlers_.size() && !sender.is_lost) [[likely]] {
    handlers_[header.kind](sender, header, payload);
  }
}

void peer_table::note_backlog(peer& other) {
  if (!std::exchange(other.listed_with_backlog_, true)) with_backlog_.push_back(&other);
  if (owner_.side.is_routed()) owner_.side.report_backlog();
}

bool peer_table::flush_backlog() {
  bool any = false;
  // NOLINTNEXTLINE(modernize-loop-convert): what a flush completes may list another peer.
  for (std::size_t each = 0; each < with_backlog_.size(); ++each) {
    any |= with_backlog_[each]->flush();
  }
  std::erase_if(with_backlog_, [](peer* other) {
    other->listed_with_backlog_ = other->has_backlog();
    return !other->listed_with_backlog_;
  });
  return any;
}

bool peer_table::await_room() {
  bool all_full = true;
  for (peer* other : with_backlog_) all_full &= other->path.await_room();
  return all_full;
}

void peer_table::note_awaited(peer& other) {
  other.listed_as_awaited_ = true;
  awaited_.push_back(&other);
}

std::span<peer* const> peer_table::awaited() {
  std::erase_if(awaited_, [](peer* other) {
    other->listed_as_awaited_ = other->expected_actions_ != 0 && !other->is_lost;
    return !other->listed_as_awaited_;
  });
  return awaited_;
}

void peer_table::wake_awaited() {
  for (peer* other : awaited()) other->path.wake_helper();
  for (peer* other : with_backlog_) other->path.wake_helper();
}

void peer_table::forget_pending() noexcept {
  with_backlog_.clear();
  awaited_.clear();
}

}  // namespace mpixx::detail
