// The sends of MPIXX_CHECK. Each carries its type, and lasts until a receive has matched it, so
// that a program that relies on buffering deadlocks. The data leaves as early as without the check.
#pragma once

#include <memory>

#include "mpixx/core/engine/protocol/send.hpp"

namespace mpixx::detail {

/// A send in standard or ready mode. A synchronous one needs only its label.
class checked_send final : public operation, completion_handler {
 public:
  checked_send(peer& to, const envelope& sent_as, const buffer& source) noexcept
      : operation{&to.engine},
        key{sent_as.context(), to.path.other().rank, sent_as.tag()},
        to_{to},
        data_{source},
        source_{sent_as.source()} {}

  /// Says whether a message can be checked. Another job may run unchecked, and messages from device
  /// memory carry no label.
  static bool suits(const peer& to, const buffer& source) noexcept {
    return source.kind == memory_kind::host && to.path.other().job == to.engine.self().job;
  }
  static void on_receipt(peer& from, const packet_header& header, std::span<const std::byte>);

  /// Sends the receipt for a message that a matched probe has taken. It cannot wait for the
  /// receive, since receipts must go in order and a later message may be received first.
  static void acknowledge(unexpected_message& taken);
  /// Says whether a sender has tried to cancel a message with this envelope, too late.
  static bool was_cancelled(const envelope& message);

  /// Ends the waits for receipts that will not come.
  static void end_obstructed();

  void keep_type() { type_ = data_.type->share(); }
  void start() override;
  void cancel() override;
  void check() override {
    if (failure_) std::rethrow_exception(failure_);
  }
  void explain(wait_account& account) const override;

  /// The key in the table of sends that await a receipt. It has the receiver's rank as its source.
  envelope key;
  checked_send* next = nullptr;
  checked_send* previous = nullptr;

 private:
  void completed(operation& /*send*/) noexcept override;
  void part_done() noexcept;
  [[nodiscard]] envelope sent_as() const noexcept { return {key.context(), source_, key.tag()}; }

  peer& to_;
  buffer data_;
  std::shared_ptr<const type_state> type_;
  std::unique_ptr<send_operation> send_;  ///< It is made only if the data cannot leave at once.
  std::exception_ptr failure_;
  int source_;
  std::uint8_t unfinished_ = 0;
  bool awaits_receipt_ = false;
};

}  // namespace mpixx::detail
