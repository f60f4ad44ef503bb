// Starts sends, and answers what receivers say to rendezvous requests.
#include "mpixx/core/engine/protocol/send.hpp"

#include <mutex>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/transport/rdma.hpp"

namespace mpixx::detail {
namespace {

/// One range of a rendezvous, sent in packets.
class streamed_range final : public outgoing, public recycled {
 public:
  streamed_range(const buffer& source, const requested_range& request, bulk_transfer& transfer)
      : transfer_{transfer} {
    data = source;
    prepare(header_of(packet_kind::data, request.receiver, request.size), bytes_of(request.offset),
            request.offset);
  }

  void sent() override {
    transfer_.moved(header.size);
    delete this;
  }

 private:
  bulk_transfer& transfer_;
};

/// Gives the value of `rendezvous_request::address`.
std::uint64_t advertised_address(const buffer& data, link& path) {
  if (data.is_host_run()) return reinterpret_cast<std::uintptr_t>(data.first());
  if (data.kind != memory_kind::device) return 0;
  const bool writable = data.contiguous && data.size >= path.limits().smallest_write &&
                        path.can_write_from_device({data.first(), data.size});
  return writable ? rendezvous_request::writable_from_device : rendezvous_request::on_device;
}

}  // namespace

void send_operation::start() {
  if (engine->faults != nullptr && (failure = obstacle())) [[unlikely]] {
    return complete();
  }
  // A rank that only sends never polls, so the credit that it lacks may have come back already.
  const auto lacks_credit = [&] {
    return data.size <= engine->eager_limit && !may_send_eagerly(to_, data.size);
  };
  while (!synchronous_ && lacks_credit() && engine->loop.take_arrivals()) {
  }
  const bool eager = !synchronous_ && may_send_eagerly(to_, data.size);
  count_sent(*engine, data.size);
  const bool on_host = data.kind == memory_kind::host;
  if (!on_host) [[unlikely]] {
    failure = nullptr;
    if (eager && send_copy()) return;
  }
  if (eager && on_host) {
    to_.credit -= credit_for(data.size);
    stage_ = stage::eager;
    prepare(envelope_header(packet_kind::eager, key_, data.size), {});
  } else {
    engine->counts->rendezvous_requests.add();
    if (!synchronous_ && lacks_credit()) {
      engine->counts->rendezvous_for_lack_of_credit.add();
      starved_ = to_.loans.add(*this);
    }
    stage_ = stage::requested;
    unaccounted_ = data.size;
    // The data of a starved send may move to a copy, so the receiver must not read it in place.
    const rendezvous_request request{.size = data.size,
                                     .sender = token(),
                                     .address = starved_ ? 0 : advertised_address(data, to_.path)};
    // A short synchronous message brings its data along, and so needs one answer and no more.
    const bool attaches = on_host && may_send_eagerly(to_, data.size) && data.size != 0 &&
                          sizeof request + data.size <= to_.path.limits().smallest_fragment;
    if (attaches) to_.credit -= credit_for(data.size);
    prepare(envelope_header(packet_kind::rendezvous_request, key_, attaches ? data.size : 0),
            bytes_of(request));
    if (to_.path.rdma != nullptr) publish(request);
    to_.expect_action();
    to_.sends.add(*this);
  }
  header.variant = label.variant;
  header.detail = label.detail;
  to_.send(*this);
}

/// Lets the receiver read a large message, which then needs nothing more of this process.
void send_operation::publish(rendezvous_request request) {
  rdma_port& rdma = *to_.path.rdma;
  if (!rdma.reads_messages || !request.is_host_run() ||
      data.size < to_.path.limits().smallest_write)
    return;
  const auto region = rdma.publish(this, {data.first(), data.size}, false);
  if (!region) return;
  request.address = rendezvous_request::published;
  const struct {
    rendezvous_request request;
    remote_region region;
  } fields{request, *region};
  prepare(envelope_header(packet_kind::rendezvous_request, key_, 0), bytes_of(fields));
}

void send_operation::explain_with(wait_account& account, std::string_view remark) const {
  account.for_process(to_.path.other(), text("to receive its message of {} bytes with tag {}{}",
                                             data.size, key_.tag(), remark));
}

void send_operation::sent() {
  if (stage_ == stage::eager) return end();
  if (starved_ && !to_.is_lost) [[unlikely]] {
    to_.loans.copy_on_loan(to_);
  }
}

void send_operation::end() noexcept {
  if (stage_ != stage::eager) {
    to_.action_done();
    to_.sends.remove(*this);
    if (to_.path.rdma != nullptr) to_.path.rdma->withdraw(this);
  }
  if (starved_) to_.loans.remove(*std::exchange(starved_, std::nullopt));
  stage_ = stage::idle;
  if (to_.is_lost) [[unlikely]] {
    failure = obstacle();
  }
  complete();
}

/// An odd token names the entry of a starved send.
std::uint64_t send_operation::token() noexcept {
  return starved_ ? token_of(**starved_) + 1 : token_of(*this);
}

send_operation& send_operation::named_by(std::uint64_t token) noexcept {
  return token % 2 != 0 ? *from_token<starved_send>(token - 1).send
                        : from_token<send_operation>(token);
}

void send_operation::hand_over_to(send_operation& copy) noexcept {
  copy.stage_ = std::exchange(stage_, stage::idle);
  copy.unaccounted_ = unaccounted_;
  copy.context = context;
  to_.sends.replace(*this, copy);
  copy.starved_ = std::exchange(starved_, std::nullopt);
  if (copy.starved_) (*copy.starved_)->send = &copy;
  complete();
}

void send_operation::account(std::size_t bytes) {
  stage_ = stage::answered;
  unaccounted_ -= bytes;
  if (unaccounted_ == 0) end();
}

void send_operation::send_range(const requested_range& range, std::span<const std::byte> key) {
  stage_ = stage::answered;
  const bool on_device = data.kind == memory_kind::device;
  const write_result result =
      key.empty()
          ? write_result::refused
          : to_.path.write({data.first() + range.offset, range.size}, on_device, key, *this);
  if (result == write_result::done) {
    to_.send_overtaking(header_of(packet_kind::written, range.receiver, range.size));
    account(range.size);
  } else if (result == write_result::refused) {
    if (on_device) return send_staged(range);
    to_.send(*new streamed_range{data, range, *this});
  }
}

void send_operation::cancel() {
  const std::scoped_lock held{*engine};
  withdraw();
}

void send_operation::withdraw_if_obstructed() {
  if (awaits_match() && obstacle()) withdraw();
}

void send_operation::end_as_withdrawn() noexcept {
  if (engine->faults != nullptr) failure = obstacle();
  outcome.cancelled = !failure;
  end();
}

void send_operation::withdraw() {
  if (stage_ != stage::eager && stage_ != stage::requested) return;
  if (to_.recall(*this)) {
    if (stage_ == stage::eager || header.size != 0) to_.credit += credit_for(data.size);
    end_as_withdrawn();
  } else if (stage_ == stage::requested) {
    // This goes in order, so that it cannot cancel a later send that has this one's token.
    const bool is_obstructed = engine->faults != nullptr && obstacle();
    to_.send_fields(header_of(packet_kind::cancel_request, is_obstructed ? 1 : 0),
                    bytes_of(token()));
    if (starved_) to_.loans.settle(*starved_);
  }
}

void send_operation::install_handlers(lane& engine) noexcept {
  using payload = std::span<const std::byte>;
  engine.peers.set_handler(packet_kind::clear_to_send,
                           [](peer&, const packet_header& header, payload rest) {
                             const auto range = take_front<requested_range>(rest);
                             named_by(header.word).send_range(range, rest);
                           });
  engine.peers.set_handler(packet_kind::ipc_request, on_ipc_request);
  engine.peers.set_handler(packet_kind::released, [](peer&, const packet_header& header, payload) {
    named_by(header.word).account(header.size);
  });
  engine.peers.set_handler(packet_kind::cancelled, [](peer&, const packet_header& header, payload) {
    named_by(header.word).end_as_withdrawn();
  });
  engine.peers.set_handler(packet_kind::credit, credit_loans::on_credit);
  engine.peers.set_handler(packet_kind::extra_credit, credit_pool::on_packet);
}

}  // namespace mpixx::detail
