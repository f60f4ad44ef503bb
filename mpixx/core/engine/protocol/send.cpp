// Starts sends, and answers what receivers say to offers.
#include "mpixx/core/engine/protocol/send.hpp"

#include <mutex>

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

/// One range of an offer's data, in packets.
class streamed_range final : public outgoing, public recycled {
 public:
  streamed_range(const buffer& source, const request_fields& request, bulk_transfer& transfer)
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

std::uint64_t offered_address(const buffer& data, link& path) {
  if (data.is_host_run()) {
    const bool repeats =
        data.size > path.smallest_fragment() && path.looks_unchanged({data.first(), data.size});
    return reinterpret_cast<std::uintptr_t>(data.first()) | (repeats ? offer_fields::repeated : 0);
  }
  if (data.kind != memory_kind::device) return 0;
  return data.contiguous && path.reaches_device({data.first(), data.size})
             ? offer_fields::direct_on_device
             : offer_fields::on_device;
}

}  // namespace

void send_operation::start() {
  const bool may_be_lent = data.contiguous && data.size > to_.path.smallest_fragment();
  // A message behind an open loan would end it. Waiting takes about as long as a copy would.
  while (may_be_lent && to_.only_lends()) {
    if (!home->loop.take_arrivals()) to_.flush();
  }
  // A rank that only sends never polls, so the credit that it lacks may have come back already.
  const auto lacks_credit = [&] {
    return data.size <= home->eager_limit && !may_send_eagerly(to_, data.size);
  };
  while (!synchronous_ && lacks_credit() && home->loop.take_arrivals()) {
  }
  const bool eager = !synchronous_ && may_send_eagerly(to_, data.size);
  count_sent(*home, data.size);
  const bool on_host = data.kind == memory_kind::host;
  if (!on_host) [[unlikely]] {
    failure = nullptr;
    if (eager && send_copy()) return;
  }
  if (eager && on_host) {
    to_.credit -= credit_for(data.size);
    stage_ = stage::eager;
    prepare(envelope_header(packet_kind::eager, key_, data.size), {});
    if (may_be_lent) loan = loan_stage::possible;
  } else {
    home->counts->offers.add();
    if (!synchronous_ && lacks_credit()) home->counts->offers_for_lack_of_credit.add();
    stage_ = stage::offered;
    unaccounted_ = data.size;
    const offer_fields offer{
        .size = data.size, .sender = token_of(*this), .address = offered_address(data, to_.path)};
    prepare(envelope_header(packet_kind::offer, key_, 0), bytes_of(offer));
    to_.expect_action();
    ++to_.open_offers;
  }
  header.variant = label.variant;
  header.detail = label.detail;
  to_.send(*this);
}

void send_operation::explain_with(wait_account& account, std::string_view remark) const {
  account.for_process(to_.path.other(), text("to receive its message of {} bytes with tag {}{}",
                                             data.size, key_.tag(), remark));
}

void send_operation::sent() {
  if (stage_ == stage::eager) end();
}

void send_operation::end() noexcept {
  if (stage_ != stage::eager) {
    to_.action_done();
    --to_.open_offers;
  }
  stage_ = stage::idle;
  complete();
}

void send_operation::account(std::size_t bytes) {
  stage_ = stage::answered;
  unaccounted_ -= bytes;
  if (unaccounted_ == 0) end();
}

void send_operation::answer(const request_fields& request) {
  stage_ = stage::answered;
  if (data.kind == memory_kind::device) return send_staged(request);
  const delivery result =
      request.key == 0
          ? delivery::refused
          : to_.path.deliver({data.first() + request.offset, request.size}, request.key, *this);
  if (result == delivery::refused) {
    to_.send(*new streamed_range{data, request, *this});
  } else if (result == delivery::written) {
    to_.send_overtaking(header_of(packet_kind::written, request.receiver, request.size));
    account(request.size);
  }
}

void send_operation::cancel() {
  const std::scoped_lock held{*home};
  if (stage_ != stage::eager && stage_ != stage::offered) return;
  if (to_.recall(*this)) {
    if (stage_ == stage::eager) to_.credit += credit_for(data.size);
    outcome.cancelled = true;
    end();
  } else if (stage_ == stage::offered) {
    // In order, so that it cannot withdraw a later offer that has this one's address.
    to_.send_fields(header_of(packet_kind::withdraw), bytes_of(token_of(*this)));
  }
}

void send_operation::install_handlers(lane& home) noexcept {
  using payload = std::span<const std::byte>;
  home.peers.set_handler(
      packet_kind::request, [](peer&, const packet_header& header, payload fields) {
        from_token<send_operation>(header.word).answer(take_front<request_fields>(fields));
      });
  home.peers.set_handler(packet_kind::device_request, on_device_request);
  home.peers.set_handler(packet_kind::direct_request, on_direct_request);
  home.peers.set_handler(packet_kind::settled, [](peer&, const packet_header& header, payload) {
    from_token<send_operation>(header.word).account(header.size);
  });
  home.peers.set_handler(packet_kind::withdrawn, [](peer&, const packet_header& header, payload) {
    auto& send = from_token<send_operation>(header.word);
    send.outcome.cancelled = true;
    send.end();
  });
  home.peers.set_handler(packet_kind::credit, [](peer& from, const packet_header& header, payload) {
    from.credit += header.size;
  });
}

}  // namespace mpixx::detail
