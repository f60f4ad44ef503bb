// Matches arriving messages, stores their data, and answers offers.
#include "mpixx/core/engine/protocol/receive.hpp"

#include <algorithm>
#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx::detail {
namespace {

/// Credit goes back in batches. A peer that may have gone gets it once it has sent something again.
void return_credit_if_due(peer& to) {
  if (to.credit_owed >= to.credit_batch && !to.path.may_be_gone()) [[unlikely]] {
    to.send_overtaking(header_of(packet_kind::credit, 0, std::exchange(to.credit_owed, 0)));
  }
}

/// An eager message has left this process's hands.
void return_credit(peer& to, std::size_t bytes) {
  to.credit_owed += credit_for(bytes);
  return_credit_if_due(to);
}

void count_arrival(const lane& home, std::size_t bytes) noexcept {
  home.counts->messages_arrived.add();
  home.counts->bytes_arrived.add(bytes);
}

void announce(event_kind kind, const envelope& key, std::size_t size) {
  instruments.announce(kind, key.context(),
                       {key.source(), key.tag(), static_cast<std::int64_t>(size)});
}

void on_withdraw(peer& from, const packet_header& /*header*/, std::span<const std::byte> fields) {
  const auto sender = take_front<std::uint64_t>(fields);
  // A peer has at most one offer with a token at a time.
  unexpected_message* const message = from.home.unexpected.find_named(
      envelope{from.number, sender},
      [](const unexpected_message& each) { return envelope{each.from.number, each.sender}; });
  if (message == nullptr) return;
  from.home.unexpected.remove(*message);
  message->destroy();
  from.send_overtaking(header_of(packet_kind::withdrawn, sender));
}

}  // namespace

unexpected_message& unexpected_message::make(peer& from, const envelope& key, std::size_t size,
                                             bool offered) {
  void* memory = recycler::allocate(sizeof(unexpected_message) + (offered ? 0 : size));
  from.home.counts->unexpected_arrivals.add();
  from.home.counts->unexpected_messages.raise(1);
  from.home.counts->unexpected_bytes.raise(offered ? 0 : size);
  announce(event_kind::unexpected, key, size);
  return *new (memory) unexpected_message{from, key, size};
}

void unexpected_message::destroy() noexcept {
  from.home.counts->unexpected_messages.level.subtract();
  from.home.counts->unexpected_bytes.level.subtract(is_offer() ? 0 : size);
  recycler::deallocate(this, sizeof(unexpected_message) + (is_offer() ? 0 : size));
}

inline void receive_operation::matched(const envelope& message, std::size_t size) noexcept {
  outcome.source = message.source();
  outcome.tag = message.tag();
  if (size > data_.size) [[unlikely]] {
    make_room(data_, size);
  }
  outcome.bytes = std::min(size, data_.size);
  message_size_ = size;
}

/// Drops what does not fit: the receive then fails as truncated.
inline void receive_operation::store(std::span<const std::byte> piece, std::size_t offset) {
  if (offset >= data_.size) return;
  piece = piece.first(std::min(piece.size(), data_.size - offset));
  if (data_.kind != memory_kind::host) [[unlikely]] {
    return store_on_device(piece, offset);
  }
  if (combination_ == nullptr) [[likely]] {
    unpack(piece, data_, offset);
    return;
  }
  const combination& how = *combination_;
  const std::byte* operand = how.operand + offset;
  how.kernel(how.operand_is_left ? operand : piece.data(),
             how.operand_is_left ? piece.data() : operand, data_.first() + offset,
             piece.size() / how.element_size);
}

void receive_operation::take(std::span<const std::byte> piece, bool /*last*/) {
  store(piece, position_);
  position_ += piece.size();
  moved(piece.size());
}

void receive_operation::moved(std::size_t bytes) {
  missing_ -= bytes;
  if (missing_ != 0) return;
  if (peer* const sender = std::exchange(offered_by_, nullptr)) {
    sender->path.arrived(*this);
    sender->action_done();
  }
  complete();
}

/// Gives the receive that matched, if any. It may be gone if `first` was the whole message.
[[gnu::always_inline]] inline receive_operation* receive_operation::begin_eager(
    peer& from, const packet_header& header, std::span<const std::byte> first) {
  const envelope key{header.context, header.word};
  count_arrival(from.home, header.size);
  receive_operation* receive = from.home.posted.match(key);
  if (receive == nullptr) {
    auto& message = unexpected_message::make(from, key, header.size, false);
    message.label = {header.detail, header.variant};
    from.home.unexpected.add(message);
    from.unexpected_payload.aim_at(message.payload(), message.arrived);
    from.receive_into(from.unexpected_payload, header.size, first);
    if (from.home.on_unexpected != nullptr) from.home.on_unexpected(key);
    return nullptr;
  }
  receive->matched(key, header.size);
  if (header.variant != 0) [[unlikely]] {
    receive->check_label(from, key, {header.detail, header.variant});
  }
  if (first.size() == header.size) [[likely]] {
    receive->store(first, 0);
    receive->complete();
  } else {
    receive->position_ = 0;
    receive->missing_ = header.size;
    from.receive_into(*receive, header.size, first);
  }
  return_credit(from, header.size);
  return receive;
}

void receive_operation::on_eager(peer& from, const packet_header& header,
                                 std::span<const std::byte> first) {
  begin_eager(from, header, first);
}

void receive_operation::on_loan(peer& from, const packet_header& header,
                                std::span<const std::byte> fields) {
  receive_operation* const receive = begin_eager(from, header, {});
  std::span<std::byte> room;
  if (receive != nullptr && receive->only_copies()) room = {receive->data_.first(), header.size};
  if (!from.path.borrow(fields, room) || receive == nullptr) return from.await_unfetched();
  receive->moved(header.size);
}

void receive_operation::on_offer(peer& from, const packet_header& header,
                                 std::span<const std::byte> fields) {
  const envelope key{header.context, header.word};
  const auto offer = take_front<offer_fields>(fields);
  count_arrival(from.home, offer.size);
  if (from.credit_owed != 0) return_credit_if_due(from);
  if (receive_operation* receive = from.home.posted.match(key)) {
    receive->matched(key, offer.size);
    if (header.variant != 0) receive->check_label(from, key, {header.detail, header.variant});
    receive->accept_offer(from, offer);
    return;
  }
  auto& message = unexpected_message::make(from, key, offer.size, true);
  message.label = {header.detail, header.variant};
  message.sender = offer.sender;
  message.address = offer.address;
  from.home.unexpected.add(message);
  if (from.home.on_unexpected != nullptr) from.home.on_unexpected(key);
}

void receive_operation::start_with(unexpected_message& message) {
  peer& from = message.from;
  matched(message.key, message.size);
  if (message.label.variant != 0) [[unlikely]] {
    check_label(from, message.key, message.label);
  }
  if (message.is_offer()) {
    accept_offer(from,
                 {.size = message.size, .sender = message.sender, .address = message.address});
  } else {
    if (message.arrived != message.size) from.incoming = this;
    position_ = 0;
    missing_ = message.size;
    return_credit(from, message.size);
    take({message.payload(), message.arrived}, false);
  }
  message.destroy();
}

void receive_operation::request_range(std::uint64_t sender, std::size_t offset, std::size_t size,
                                      bool direct) {
  const request_fields request{
      .receiver = token_of(*this),
      .offset = offset,
      .size = size,
      .key = direct ? offered_by_->path.expose({data_.first() + offset, size}, *this) : 0};
  offered_by_->send_overtaking(header_of(packet_kind::request, sender), bytes_of(request));
}

/// The sender provides the end of the message while this side fetches the start, where the link
/// can do that. The sender is done when each byte is either provided or settled.
void receive_operation::accept_offer(peer& from, const offer_fields& offer) {
  announce(event_kind::rendezvous, {key.context(), outcome.source, outcome.tag}, offer.size);
  const std::size_t wanted = outcome.bytes;
  const bool direct = offer.is_host_run() && data_.is_host_run() && combination_ == nullptr;
  const sender_state sender{.is_busy = from.open_offers != 0,
                            .repeats = (offer.address & offer_fields::repeated) != 0};
  const bulk_plan plan =
      direct && wanted != 0 ? from.path.plan(wanted, sender) : bulk_plan{.exposed = false};
  std::size_t share = plan.fetched;
  offered_by_ = &from;
  from.expect_action();
  missing_ = wanted;
  if (offer.is_on_device() || data_.kind == memory_kind::device) [[unlikely]] {
    share = request_with_device(offer);
  } else {
    if (share != wanted) request_range(offer.sender, share, wanted - share, plan.exposed);
    if (share != 0 &&
        !from.path.fetch(offer.address & ~offer_fields::repeated, {data_.first(), share}, wanted)) {
      request_range(offer.sender, 0, std::exchange(share, 0), false);
    }
  }
  const std::size_t settled = share + (offer.size - wanted);
  if (settled != 0 || offer.size == 0) {
    from.send_overtaking(header_of(packet_kind::settled, offer.sender, settled));
  }
  moved(share);
}

void receive_operation::cancel() {
  const std::scoped_lock held{*home};
  if (!home->posted.remove(*this)) return;
  outcome.cancelled = true;
  complete();
}

void receive_operation::fail_truncated() const {
  fail(errc::truncate,
       "message truncated: rank {} sent {} bytes with tag {}, and the receive has room for {}\n"
       "  make the receive's count larger, or learn the size first with MPI_Probe",
       outcome.source, message_size_, outcome.tag, data_.size);
}

/// Contiguous buffers are left alone, since programs often send their contents as bytes.
void receive_operation::check_whole_elements() const {
  const auto bytes = static_cast<std::int64_t>(outcome.bytes);
  if (outcome.bytes == data_.size || outcome.cancelled ||
      datatype{*data_.type}.elements_in(bytes)) {
    return;
  }
  fail(
      errc::type,
      "the {} bytes that rank {} sent with tag {} end inside an element of the receive's datatype\n"
      "  a send and its receive must have the same sequence of basic types",
      bytes, outcome.source, outcome.tag);
}

void receive_operation::install_handlers(lane& home) noexcept {
  using payload = std::span<const std::byte>;
  home.peers.set_handler(packet_kind::eager, on_eager);
  home.peers.set_handler(packet_kind::loan, on_loan);
  home.peers.set_handler(packet_kind::offer, on_offer);
  home.peers.set_handler(packet_kind::withdraw, on_withdraw);
  home.peers.set_handler(packet_kind::device_written, on_device_written);
  home.peers.set_handler(packet_kind::unreadable, on_unreadable);
  home.peers.set_handler(packet_kind::data,
                         [](peer& from, const packet_header& header, payload rest) {
                           auto& receive = from_token<receive_operation>(header.word);
                           receive.position_ = take_front<std::uint64_t>(rest);
                           from.receive_into(receive, header.size, rest);
                         });
  home.peers.set_handler(packet_kind::written, [](peer&, const packet_header& header, payload) {
    from_token<receive_operation>(header.word).moved(header.size);
  });
}

}  // namespace mpixx::detail
