// The peers of a lane, and the handlers that their packets go to.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <memory>
#include <span>
#include <unordered_set>
#include <vector>

#include "mpixx/core/engine/protocol/peer.hpp"

namespace mpixx::detail {

using packet_handler = void (*)(peer& from, const packet_header& header,
                                std::span<const std::byte> payload);

/// Two short lists name the peers that need attention, so that no poll visits all of them.
class peer_table final : public packet_receiver {
 public:
  explicit peer_table(lane& owner);

  /// The peer at the other end of a link. It is added on first use.
  peer& on(link& path) {
    return path.owner != nullptr ? *static_cast<peer*>(path.owner) : add(path);
  }
  [[nodiscard]] std::span<const std::unique_ptr<peer>> all() const noexcept { return all_; }

  /// Marks a peer as lost. False means that this has been done before.
  bool lose(peer& other);
  /// Gives a lost peer for a process that has failed, and connects to nothing.
  peer& lost(process_id other);

  void set_handler(packet_kind kind, packet_handler handler) noexcept {
    handlers_[static_cast<std::size_t>(kind)] = handler;
  }
  void receive(link& from, const packet_header& header,
               std::span<const std::byte> payload) override;

  /// Lists a peer whose link had no room for all of its outbox.
  void note_backlog(peer& other);
  [[nodiscard]] bool has_backlog() const noexcept { return !with_backlog_.empty(); }
  [[nodiscard]] std::span<peer* const> with_backlog() const noexcept { return with_backlog_; }
  /// Feeds those outboxes to their links, and says whether any packet went.
  bool flush_backlog();
  /// Asks to be woken when one of those links has room. False means that one may have it by now.
  bool await_room();

  /// Lists a peer that must act before an operation of this process can complete.
  void note_awaited(peer& other);
  /// The peers that must still act.
  [[nodiscard]] std::span<peer* const> awaited();
  /// Wakes the helper threads of the peers that this process waits for.
  void wake_awaited();

  /// Empties both lists, before the links are closed.
  void forget_pending() noexcept;

 private:
  peer& add(link& path);

  lane& owner_;
  std::vector<peer*> with_backlog_;
  std::vector<peer*> awaited_;
  std::array<packet_handler, static_cast<std::size_t>(packet_kind::count)> handlers_{};
  std::vector<std::unique_ptr<peer>> all_;
  std::map<process_id, std::unique_ptr<link>> links_to_nowhere_;
  std::unordered_set<const peer*> given_up_;

 public:
  credit_pool credit;
};

}  // namespace mpixx::detail
