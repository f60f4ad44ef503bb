// Labels messages, compares labels with receives, and answers with receipts.
#include "mpixx/core/engine/protocol/checked_send.hpp"

#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/datatype/type_label.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"

namespace mpixx::detail {
namespace {

/// Messages with one envelope are matched in order, so a receipt is for the oldest. The receipt for
/// a cancelled send may end a later send early, which only weakens the check.
envelope_table<checked_send>& awaiting_receipts() {
  static auto* const never_destroyed = new envelope_table<checked_send>;
  return *never_destroyed;
}

/// With this variant a `receipt` packet goes from sender to receiver, and says that the message was
/// cancelled and need not be received.
constexpr std::uint8_t cancellation = 1;

std::set<std::pair<std::uint32_t, std::uint64_t>>& cancelled_envelopes() {
  static auto* const never_destroyed = new std::set<std::pair<std::uint32_t, std::uint64_t>>;
  return *never_destroyed;
}

}  // namespace

bool checked_send::was_cancelled(const envelope& message) {
  return cancelled_envelopes().contains({message.context(), message.word()});
}

message_label message_label::of(const buffer& data, bool wants_receipt) {
  const type_label type = type_label::of(*data.type, data.size);
  return {.detail = type.hash,
          .variant = static_cast<std::uint8_t>(type.first | (wants_receipt ? receipt_bit : 0))};
}

void checked_send::acknowledge(unexpected_message& taken) {
  if ((taken.label.variant & message_label::receipt_bit) == 0) return;
  taken.label.variant ^= message_label::receipt_bit;
  taken.from.send_overtaking(envelope_header(packet_kind::receipt, taken.key, 0));
}

void receive_operation::check_label(peer& from, const envelope& message, message_label label) {
  if ((label.variant & message_label::receipt_bit) != 0) {
    from.send_overtaking(envelope_header(packet_kind::receipt, message, 0));
  }
  const type_label sent{static_cast<std::uint16_t>(label.variant & ~message_label::receipt_bit),
                        label.detail};
  if (message_size_ > data_.size || !checks_for(check_kind::types)) return;
  const type_label taken = type_label::of(*data_.type, message_size_);
  if (sent.agrees_with(taken)) return;
  const std::string finding =
      text("type signatures differ: rank {} sent {} with tag {}, and the receive takes {}",
           message.source(), sent.name(), message.tag(), taken.name());
  if (continues_after_findings()) return report_finding(check_kind::types, finding);
  failure = std::make_exception_ptr(error{errc::type, finding});
}

[[gnu::flatten]] void checked_send::start() {
  if (engine->faults != nullptr &&
      (failure_ = engine->faults->obstacle_to_reach(context, to_.path.other()))) {
    return complete();
  }
  // A message beyond the eager limit is never buffered, so it needs no receipt.
  const bool wants_receipt = data_.size <= engine->eager_limit && checks_for(check_kind::buffering);
  const message_label label = message_label::of(data_, wants_receipt);
  const bool has_left = try_send(to_, sent_as(), data_, false, label);
  if (has_left && !wants_receipt) return complete();
  if (!has_left && !send_) {
    send_ = std::make_unique<send_operation>(to_, sent_as(), data_, false);
    send_->label = label;
    send_->context = context;
    send_->handler = this;
  }
  if (wants_receipt) awaiting_receipts().insert(*this);
  awaits_receipt_ = wants_receipt;
  unfinished_ = wants_receipt && !has_left ? 2 : 1;
  to_.expect_action();
  if (has_left) return;
  send_->rearm();
  send_->start();
}

[[gnu::flatten]] void checked_send::on_receipt(peer& from, const packet_header& header,
                                               std::span<const std::byte> /*nothing*/) {
  if (header.variant == cancellation) {
    if (from.engine.unexpected.find(envelope{header.context, header.word}) == nullptr) return;
    cancelled_envelopes().emplace(header.context, header.word);
    return;
  }
  const envelope key{header.context, from.path.other().rank, envelope{0, header.word}.tag()};
  if (checked_send* const send = awaiting_receipts().take(key)) {
    send->awaits_receipt_ = false;
    send->part_done();
  }
}

void checked_send::completed(operation& /*send*/) noexcept {
  outcome = send_->outcome;
  if (send_->failure) failure_ = send_->failure;
  if ((outcome.cancelled || failure_) && std::exchange(awaits_receipt_, false)) {
    awaiting_receipts().remove(*this);
    --unfinished_;
  }
  part_done();
}

void checked_send::end_obstructed() {
  std::vector<checked_send*> all;
  awaiting_receipts().for_each([&](checked_send& each) { all.push_back(&each); });
  for (checked_send* each : all) {
    each->failure_ = each->engine->faults->obstacle_to_reach(each->context, each->to_.path.other());
    if (!each->failure_) continue;
    each->awaits_receipt_ = false;
    awaiting_receipts().remove(*each);
    each->part_done();
  }
}

void checked_send::part_done() noexcept {
  if (--unfinished_ != 0) return;
  to_.action_done();
  complete();
}

// A message that has left cannot be taken back, but the wait that follows a cancel must return.
void checked_send::cancel() {
  if (send_) send_->cancel();
  const std::scoped_lock held{*engine};
  if (!awaits_receipt_ || (send_ && send_->awaits_match())) return;
  awaits_receipt_ = false;
  awaiting_receipts().remove(*this);
  packet_header notice = envelope_header(packet_kind::receipt, sent_as(), 0);
  notice.variant = cancellation;
  to_.send_fields(notice);
  part_done();
}

void checked_send::explain(wait_account& account) const {
  const send_operation described{to_, sent_as(), data_, false};
  described.explain_with(
      account,
      checks_for(check_kind::buffering)
          ? "\nMPIXX_CHECK lets no send be buffered: a correct program does not rely on that"
          : "");
}

}  // namespace mpixx::detail
