// Matches arriving messages, stores their data, and answers rendezvous requests.
#include "mpixx/core/engine/protocol/receive.hpp"

#include <algorithm>
#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/engine/protocol/probed_messages.hpp"
#include "mpixx/core/transport/rdma.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx::detail {
namespace {

/// Credit goes back in batches. A peer that may have gone gets it once it has sent something again.
void return_credit_if_due(peer& to) {
  if (to.credit_owed >= to.credit_batch && !to.path.may_be_gone()) [[unlikely]] {
    to.loans.taken += to.credit_owed;
    to.send_overtaking(header_of(packet_kind::credit, 0, std::exchange(to.credit_owed, 0)));
  }
}

/// Credits an eager message that this process no longer holds.
void return_credit(peer& to, std::size_t bytes) {
  to.credit_owed += credit_for(bytes);
  return_credit_if_due(to);
}

void count_arrival(const lane& engine, std::size_t bytes) noexcept {
  engine.counts->messages_arrived.add();
  engine.counts->bytes_arrived.add(bytes);
}

void announce(event_kind kind, const envelope& key, std::size_t size) {
  instruments.announce(kind, key.context(),
                       {key.source(), key.tag(), static_cast<std::int64_t>(size)});
}

/// This value of `unexpected_message::address` says that a rendezvous request brought its data.
constexpr std::uint64_t data_is_attached = UINT64_MAX;

std::span<const std::byte> payload_of(unexpected_message& message) noexcept {
  if (!message.is_rendezvous() || message.address == data_is_attached) {
    return {message.payload(), message.size};
  }
  const bool has_region = message.address == rendezvous_request::published;
  return {message.payload(), has_region ? sizeof(remote_region) : 0};
}

/// Tells both ends when the network has read a message.
class message_read final : public bulk_transfer, public recycled {
 public:
  message_read(peer& from, std::uint64_t sender, bulk_transfer& receive) noexcept
      : from_{from}, sender_{sender}, receive_{receive} {}

  void moved(std::size_t bytes) override {
    const std::unique_ptr<message_read> self{this};
    from_.send_overtaking(header_of(packet_kind::released, sender_, bytes));
    receive_.moved(bytes);
  }

 private:
  peer& from_;
  std::uint64_t sender_;
  bulk_transfer& receive_;
};

/// The header's word says that an obstacle has ended the send, which a matched probe cannot
/// prevent.
void on_cancel_request(peer& from, const packet_header& header, std::span<const std::byte> fields) {
  const auto sender = take_front<std::uint64_t>(fields);
  // A peer has at most one rendezvous request with a given token at a time.
  unexpected_message* const message = from.engine.unexpected.find_named(
      envelope{from.number, sender},
      [](const unexpected_message& each) { return envelope{each.from.number, each.sender}; });
  const unexpected_message* const withdrawn =
      message == nullptr && header.word != 0 ? withdraw_probed(from, sender) : message;
  if (withdrawn == nullptr) return;
  if (withdrawn->address == data_is_attached) return_credit(from, withdrawn->size);
  if (message != nullptr) {
    from.engine.unexpected.remove(*message);
    message->destroy();
  }
  from.send_overtaking(header_of(packet_kind::cancelled, sender));
}

}  // namespace

unexpected_message& unexpected_message::make(peer& from, const envelope& key, std::size_t size,
                                             std::size_t stored) {
  void* memory = recycler::allocate(sizeof(unexpected_message) + stored);
  from.engine.counts->unexpected_arrivals.add();
  from.engine.counts->unexpected_messages.raise(1);
  from.engine.counts->unexpected_bytes.raise(stored);
  announce(event_kind::unexpected, key, size);
  return *new (memory) unexpected_message{from, key, size};
}

void unexpected_message::destroy() noexcept {
  from.engine.counts->unexpected_messages.level.subtract();
  from.engine.counts->unexpected_bytes.level.subtract(payload_of(*this).size());
  recycler::deallocate(this, sizeof(unexpected_message) + payload_of(*this).size());
}

inline void receive_operation::matched(const envelope& message, std::size_t size) noexcept {
  if (is_watched) [[unlikely]] {
    engine->helper.remove_watcher();
  }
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
  if (peer* const sender = std::exchange(rendezvous_peer_, nullptr)) {
    sender->path.revoke(*this);
    sender->action_done();
    sender->receives.remove(*this);
    // A link that is abandoned ends its transfers with no data moved.
    if (sender->is_lost) [[unlikely]] {
      failure = engine->faults->failure_of(key.context());
    }
  }
  complete();
}

void receive_operation::cut_off() noexcept {
  device_.reset();
  failure = engine->faults->failure_of(key.context());
  outcome.bytes = message_size_ = 0;
  moved(missing_);
}

void receive_operation::end_unmatched() noexcept {
  outcome.source = key.source();
  outcome.tag = key.tag();
  message_size_ = 0;
  complete();
}

/// A message that has come is taken in spite of its sender's failure, but not of a revocation.
bool receive_operation::is_refused() {
  failure = engine->unexpected.find(key) != nullptr ? engine->faults->obstacle_to_use(key.context())
                                                    : obstacle();
  if (!failure) return false;
  end_unmatched();
  return true;
}

void receive_operation::end_if_obstructed() noexcept {
  if (!(failure = obstacle())) return;
  engine->posted.remove(*this);
  if (is_watched) engine->helper.remove_watcher();
  end_unmatched();
}

void receive_operation::on_eager(peer& from, const packet_header& header,
                                 std::span<const std::byte> first) {
  const envelope key{header.context, header.word};
  count_arrival(from.engine, header.size);
  receive_operation* receive = from.engine.posted.match(key);
  if (receive == nullptr) {
    auto& message = unexpected_message::make(from, key, header.size, header.size);
    message.label = {header.detail, header.variant};
    from.engine.unexpected.add(message);
    from.unexpected_payload.aim_at(message.payload(), message.arrived);
    from.receive_into(from.unexpected_payload, header.size, first);
    if (from.engine.on_unexpected != nullptr) from.engine.on_unexpected(key);
    if (from.engine.faults != nullptr) from.engine.faults->screen(key);
    return;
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
}

void receive_operation::on_rendezvous_request(peer& from, const packet_header& header,
                                              std::span<const std::byte> fields) {
  const envelope key{header.context, header.word};
  const auto request = take_front<rendezvous_request>(fields);
  count_arrival(from.engine, request.size);
  if (from.credit_owed != 0) return_credit_if_due(from);
  if (request.is_starved()) from.engine.peers.credit.on_starved(from, request.size);
  if (receive_operation* receive = from.engine.posted.match(key)) {
    receive->matched(key, request.size);
    if (header.variant != 0) receive->check_label(from, key, {header.detail, header.variant});
    receive->accept_rendezvous(from, request, fields);
    return;
  }
  auto& message = unexpected_message::make(from, key, request.size, fields.size());
  message.label = {header.detail, header.variant};
  message.sender = request.sender;
  message.address = header.size == 0 ? request.address : data_is_attached;
  copy_run(message.payload(), fields.data(), fields.size());
  from.engine.unexpected.add(message);
  if (from.engine.on_unexpected != nullptr) from.engine.on_unexpected(key);
}

void receive_operation::start_with(unexpected_message& message) {
  peer& from = message.from;
  matched(message.key, message.size);
  if (message.label.variant != 0) [[unlikely]] {
    check_label(from, message.key, message.label);
  }
  if (from.is_lost && !message.is_whole()) [[unlikely]] {
    missing_ = 0;
    cut_off();  // A matched probe took the message before its sender failed.
  } else if (message.is_rendezvous()) {
    accept_rendezvous(from,
                      {.size = message.size, .sender = message.sender, .address = message.address},
                      payload_of(message));
  } else {
    if (message.arrived != message.size) from.incoming = this;
    position_ = 0;
    missing_ = message.size;
    return_credit(from, message.size);
    take({message.payload(), message.arrived}, false);
  }
  message.destroy();
}

void receive_operation::request_packets(std::uint64_t sender, std::size_t offset,
                                        std::size_t size) {
  const requested_range range{.receiver = token_of(*this), .offset = offset, .size = size};
  rendezvous_peer_->send_overtaking(header_of(packet_kind::clear_to_send, sender), bytes_of(range));
}

/// Asks the sender to write a range in place. If either end's link refuses, it comes in packets.
void receive_operation::request_write(std::uint64_t sender, std::size_t offset, std::size_t size) {
  const requested_range range{.receiver = token_of(*this), .offset = offset, .size = size};
  remote_key payload = rendezvous_peer_->path.expose({data_.first() + offset, size},
                                                     data_.kind == memory_kind::device, *this);
  payload.insert(payload.begin(), bytes_of(range).begin(), bytes_of(range).end());
  rendezvous_peer_->send_overtaking(header_of(packet_kind::clear_to_send, sender), payload);
}

/// Has the network read the message from the region that its sender has published, if it can.
bool receive_operation::start_read(std::uint64_t sender, std::span<const std::byte> region) {
  link& path = rendezvous_peer_->path;
  if (path.rdma == nullptr || !data_.is_host_run() || combination_ != nullptr) return false;
  const auto source = take_front<remote_region>(region);
  const rdma_run whole{data_.first(), source.address, outcome.bytes};
  auto reading =
      std::make_unique<message_read>(*rendezvous_peer_, sender, static_cast<bulk_transfer&>(*this));
  return path.rdma->transfer(path, rdma_direction::read, source.key, {&whole, 1}, *reading) &&
         reading.release() != nullptr;
}

/// Gives the bytes that it has read itself from the start of the message, and asks for the rest.
/// It asks first, so that both ends copy at once.
std::size_t receive_operation::request_from_host(const rendezvous_request& request) {
  const std::size_t wanted = outcome.bytes;
  link& path = rendezvous_peer_->path;
  const bool run_to_run = request.is_host_run() && data_.is_host_run() && combination_ == nullptr;
  const bool reads = run_to_run && wanted >= path.limits().smallest_read;
  const bool writes = run_to_run && wanted >= path.limits().smallest_write;
  const std::size_t share = reads ? wanted / (writes ? 2 : 1) : 0;
  if (writes) request_write(request.sender, share, wanted - share);
  if (reads && path.read(request.address, {data_.first(), share})) return share;
  const std::size_t in_packets = writes ? share : wanted;
  if (in_packets != 0) request_packets(request.sender, 0, in_packets);
  return 0;
}

/// The sender is done when it has sent each byte, or the receiver has released it.
void receive_operation::accept_rendezvous(peer& from, const rendezvous_request& request,
                                          std::span<const std::byte> attached) {
  announce(event_kind::rendezvous, {key.context(), outcome.source, outcome.tag}, request.size);
  rendezvous_peer_ = &from;
  from.expect_action();
  from.receives.add(*this);
  ++from.loans.taken;
  missing_ = outcome.bytes;
  std::size_t copied = 0;
  const bool is_published = request.address == rendezvous_request::published;
  if (!attached.empty() && !is_published) {
    store(attached, 0);
    copied = outcome.bytes;
    return_credit(from, attached.size());
  } else if (outcome.bytes != 0 && !(is_published && start_read(request.sender, attached))) {
    const bool with_device = request.is_on_device() || data_.kind == memory_kind::device;
    copied = with_device ? request_with_device(request) : request_from_host(request);
  }
  const std::size_t released = copied + (request.size - outcome.bytes);
  if (released != 0 || request.size == 0) {
    from.send_overtaking(header_of(packet_kind::released, request.sender, released));
  }
  moved(copied);
}

void receive_operation::cancel() {
  const std::scoped_lock held{*engine};
  if (!engine->posted.remove(*this)) return;
  if (is_watched) engine->helper.remove_watcher();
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

void receive_operation::install_handlers(lane& engine) noexcept {
  using payload = std::span<const std::byte>;
  engine.peers.set_handler(packet_kind::eager, on_eager);
  engine.peers.set_handler(packet_kind::rendezvous_request, on_rendezvous_request);
  engine.peers.set_handler(packet_kind::cancel_request, on_cancel_request);
  engine.peers.set_handler(packet_kind::ipc_written, on_ipc_written);
  engine.peers.set_handler(packet_kind::unreadable, on_unreadable);
  engine.peers.set_handler(packet_kind::data,
                           [](peer& from, const packet_header& header, payload rest) {
                             auto& receive = from_token<receive_operation>(header.word);
                             receive.position_ = take_front<std::uint64_t>(rest);
                             from.receive_into(receive, header.size, rest);
                           });
  engine.peers.set_handler(packet_kind::written, [](peer&, const packet_header& header, payload) {
    from_token<receive_operation>(header.word).moved(header.size);
  });
}

}  // namespace mpixx::detail
