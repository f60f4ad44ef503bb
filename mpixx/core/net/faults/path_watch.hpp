// Notices that the network no longer leads to a peer. TCP takes a quarter of an hour to admit that.
//
// When a link that has sent something falls silent, a new connection is made to the peer's address.
// Its kernel answers that, so a peer that computes, or stands in a debugger, is not taken for lost.
// Such a peer accepts nothing and its queue would fill, so further attempts go to the next port.
#pragma once

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::detail {

class path_watch {
 public:
  static constexpr int reviews_per_timeout = 4;

  struct activity {
    std::uint64_t sent;
    std::uint64_t received;
    bool in_flight;  ///< A transfer has begun and not ended.
    bool refused;    ///< The provider takes no more.
  };

  /// The peer is lost after a silence of so many `timeouts`.
  path_watch(const socket_address& peer, int rank, std::string host, int timeouts)
      : peer_{peer}, rank_{rank}, host_{std::move(host)}, timeouts_{timeouts} {}

  /// Throws once the peer is lost. `budget` counts down how many silent peers may be probed.
  void review(const activity& now, int& budget) {
    int outcome = attempt_ ? attempt_->outcome() : 0;
    uses_next_port_ = attempt_ && (uses_next_port_ || outcome != ECONNREFUSED);
    attempt_.reset();
    // A closed port shows the way to be open. Its owner may have finalized.
    if (outcome == ECONNREFUSED && (uses_next_port_ || !now.refused)) outcome = 0;
    const bool heard = std::exchange(received_, now.received) != now.received;
    failures_ = heard || outcome == 0 ? 0 : failures_ + 1;
    if (failures_ == reviews_per_timeout * timeouts_) {
      fail(errc::proc_aborted,
           "rank {} on {} cannot be reached from {}: {} for {} s (MPIXX_HOST_TIMEOUT) at {}\n"
           "  if that is the wrong network, MPIXX_INTERFACE chooses another",
           rank_, host_, host_name(), outcome == EINPROGRESS ? "no answer" : std::strerror(outcome),
           host_timeout().count() * timeouts_, to_text(peer_.host));
    }
    const bool in_doubt = !heard && (sent_ != now.sent || now.in_flight || now.refused);
    if (failures_ == 0 && (!in_doubt || budget-- <= 0)) return;
    sent_ = now.sent;
    socket_address to = peer_;
    if (uses_next_port_) to.port ^= 1;
    attempt_.emplace(to);
  }

  /// Says whether a port of this host is that of a probe.
  [[nodiscard]] bool probes_from(std::uint16_t port) const noexcept {
    const auto own = attempt_ ? socket_address::of(attempt_->socket.get()) : std::nullopt;
    return own && own->port == port;
  }

 private:
  socket_address peer_;
  int rank_;
  std::string host_;
  int timeouts_;
  std::uint64_t sent_ = 0;  ///< This many datagrams had been sent when the last probe began.
  std::uint64_t received_ = 0;
  int failures_ = 0;
  bool uses_next_port_ = false;  ///< Probes go to the port beside the peer's.
  std::optional<connection_attempt> attempt_;
};

}  // namespace mpixx::detail
