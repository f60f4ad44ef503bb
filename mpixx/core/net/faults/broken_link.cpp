// The part of `fabric_link` that deals with a peer that has died, or that may have.
#include <poll.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/net/fabric_link.hpp"

namespace mpixx::detail {
namespace {

using clock = std::chrono::steady_clock;

/// Some providers never give back what they were moving for a dead peer. Whatever that peer has
/// sent has been stored by the end of this time.
constexpr std::chrono::milliseconds time_to_drain{250};

}  // namespace

link_transfer::link_transfer(fabric_link& path) noexcept
    : path_{path}, next_{std::exchange(path.transfers_, this)}, place_{&path.transfers_} {
  if (next_ != nullptr) next_->place_ = &next_;
}

link_transfer::~link_transfer() {
  *place_ = next_;
  if (next_ != nullptr) next_->place_ = place_;
}

/// Registrations end before the owner of the memory is told.
void link_transfer::end(bool has_succeeded, std::size_t bytes) {
  const notice due = is_given_up_ ? notice{} : conclude(has_succeeded, bytes);
  delete this;
  if (due.to != nullptr) due.to->moved(due.bytes);
}

bool link_transfer::failed(int /*code*/, const error& problem) {
  is_posted_ = false;
  if (!is_given_up_) return path_.tolerate(problem);
  delete this;
  return true;
}

void link_transfer::give_up(bool tells) {
  is_given_up_ = true;
  const notice due = conclude(false, 0);
  if (!is_posted_) delete this;
  if (tells && due.to != nullptr) due.to->moved(due.bytes);
}

// A datagram may have been lost, so none can follow it.
bool fabric_link::tolerate(const error& problem) {
  if (!setup_.survives) return false;
  fault_.hold(problem);
  pace_.stop();
  return true;
}

void fabric_link::review(int& budget) {
  if (is_abandoned_) return;
  if (fault_) {
    // No news is due of a peer that the engine does not know, or of one that was free to exit.
    const bool may_have_exited = may_be_gone() && may_miss_confirmation_ && transfers_ == nullptr;
    if (owner != nullptr && !may_have_exited) fault_.throw_if_due();
    return;
  }
  if (!watch_ || (may_be_gone() && (confirmations_due_ == 0 || may_miss_confirmation_))) return;
  watch_->review({.sent = sent_,
                  .received = received_,
                  .in_flight = datagrams_in_use_ != 0 || !exposed_.empty(),
                  .refused = !waiting_.empty()},
                 budget);
}

// Only the end that has connected knows which of the other end's sockets is theirs.
void fabric_link::find_connection(const near_port_table& ports) {
  if (!peer_socket_ || is_abandoned_) return;
  const auto [first, last] = ports.equal_range({peer_socket_->host, peer_socket_->port});
  const auto found = std::find_if(
      first, last, [&](const auto& each) { return !watch_ || !watch_->probes_from(each.second); });
  if (found == last) return;
  connection_ = {*peer_socket_, found->second};
  if (!may_be_gone()) send_signal(signal::port, std::to_string(found->second));
}

void fabric_link::note_far_port(std::string_view number) {
  const auto own = setup_.port.as_socket_address(setup_.port.own_address());
  const auto port = static_cast<std::uint16_t>(parse_integer(number).value_or(0));
  if (own && peer_socket_) connection_ = {{peer_socket_->host, port}, own->port};
}

bool fabric_link::provider_holds_memory() const noexcept {
  for (const link_transfer* each = transfers_; each != nullptr; each = each->next_of_link()) {
    if (each->holds_memory()) return true;
  }
  return false;
}

void fabric_link::abandon() noexcept try {
  if (std::exchange(is_abandoned_, true)) return;
  pace_.stop();
  watch_.reset();
  early_.clear();
  drop_waiting();
  setup_.note_abandoned();
  for (link_transfer* each = transfers_; each != nullptr; each = each->next_of_link()) {
    if (!each->is_given_up()) each->cancel();
  }

  if (connection_) reset_connection(*connection_);
  const bool is_closed = is_located() && setup_.port.disconnect(address_);
  // tcp gives back everything once it sees the reset.
  const auto end = clock::now() + (connection_ ? clock::duration{host_timeout()} : time_to_drain);
  if (connection_ || is_closed) setup_.poll();
  while (!is_closed && provider_holds_memory() && clock::now() < end) {
    if (!setup_.poll()) ::poll(nullptr, 0, connection_ ? 0 : 1);
  }

  // The owner of one transfer may revoke another.
  for (link_transfer* each = transfers_; each != nullptr;) {
    if (each->is_given_up()) {
      each = each->next_of_link();
    } else {
      each->give_up();
      each = transfers_;
    }
  }
} catch (...) {
  setup_.fatal = std::current_exception();
}

}  // namespace mpixx::detail
