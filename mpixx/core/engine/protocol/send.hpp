// The sending side of a message: eager while the receiver has room, and otherwise by rendezvous.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>

#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {

/// What an eager message counts against the receiver's credit: its data and its bookkeeping.
inline std::size_t credit_for(std::size_t bytes) noexcept { return bytes + 96; }

inline packet_header envelope_header(packet_kind kind, const envelope& key,
                                     std::size_t size) noexcept {
  packet_header header = header_of(kind, key.word(), size);
  header.context = key.context();
  return header;
}

/// What MPIXX_CHECK puts in the spare fields of an envelope's header. Without it, both are 0.
struct message_label {
  static constexpr std::uint8_t receipt_bit = 128;  ///< The rest is a `type_label`.

  static message_label of(const buffer& data, bool wants_receipt);

  std::uint16_t detail = 0;
  std::uint8_t variant = 0;
};

/// The fields of a `rendezvous_request` packet.
struct rendezvous_request {
  // These values of `address` say that the data is in device memory.
  static constexpr std::uint64_t on_device = 1;
  static constexpr std::uint64_t writable_from_device = 2;  ///< `link::write` can take it there.
  /// This value says that the data is a run of host memory, whose `remote_region` follows.
  static constexpr std::uint64_t published = 3;

  /// An odd token names a send that lacked credit.
  [[nodiscard]] bool is_starved() const noexcept { return sender % 2 != 0; }
  [[nodiscard]] bool is_host_run() const noexcept { return address > writable_from_device; }
  [[nodiscard]] bool is_on_device() const noexcept { return address != 0 && !is_host_run(); }

  std::uint64_t size;
  std::uint64_t sender;
  std::uint64_t address;  ///< This is 0 for data in host memory that is not one run.
};

/// The fields of a `clear_to_send` packet. The receiver's remote key follows them, if it has one.
struct requested_range {
  std::uint64_t receiver;
  std::uint64_t offset;
  std::uint64_t size;
};

inline bool may_send_eagerly(const peer& to, std::size_t bytes) noexcept {
  return bytes <= to.engine.eager_limit && credit_for(bytes) <= to.credit;
}

inline void count_sent(const lane& engine, std::size_t bytes) noexcept {
  engine.counts->messages_sent.add();
  engine.counts->bytes_sent.add(bytes);
}

/// Sends a small message at once and with no state, or returns false. The lane is held.
inline bool try_send(peer& to, const envelope& key, const buffer& data, bool may_batch = false,
                     message_label label = {}) {
  if (!may_send_eagerly(to, data.size)) return false;
  packet_header header = envelope_header(packet_kind::eager, key, data.size);
  header.variant = label.variant;
  header.detail = label.detail;
  if (!to.try_send(header, {}, data, may_batch)) return false;
  to.credit -= credit_for(data.size);
  count_sent(to.engine, data.size);
  return true;
}

/// Waits for the sends whose requests were freed. The lane is not held.
void wait_for_detached_sends(lane& engine);
/// Waits for the operations of one communicator whose requests were freed. The lane is not held.
void wait_for_detached(lane& engine, std::uint32_t context);

class send_operation : public operation, outgoing, bulk_transfer {
 public:
  /// `key` holds the receiver's context id and the sender's rank.
  send_operation(peer& to, const envelope& key, const buffer& source, bool synchronous) noexcept
      : operation{&to.engine}, to_{to}, key_{key}, synchronous_{synchronous} {
    data = source;
  }

  /// Keeps the datatype alive, for a send that outlasts its call.
  void keep_type() { type_ = data.type->share(); }

  void start() override;
  void cancel() override;
  void check() override {
    if (failure) [[unlikely]] {
      std::rethrow_exception(failure);
    }
  }

  void explain(wait_account& account) const override {
    if (stage_ != stage::idle) explain_with(account, "");
  }
  void explain_with(wait_account& account, std::string_view remark) const;

  [[nodiscard]] bool awaits_match() const noexcept { return stage_ == stage::requested; }
  [[nodiscard]] const buffer& source() const noexcept { return data; }

  /// Finds the send that a token in a `rendezvous_request` names.
  static send_operation& named_by(std::uint64_t token) noexcept;
  static void install_handlers(lane& engine) noexcept;

  /// Ends a rendezvous whose receiver has been given up.
  void end_as_lost() noexcept { end(); }
  /// Cancels a rendezvous that has an obstacle, unless a receive has matched it.
  void withdraw_if_obstructed();

  std::exception_ptr
      failure;  ///< This is an obstacle, or says why device memory could not be read.
  message_label label;
  std::uint32_t place = 0;  ///< This is its place in `peer::sends`.

 protected:
  /// The lane has `faults`.
  [[nodiscard]] virtual std::exception_ptr obstacle() const noexcept {
    return engine->faults->obstacle_to_reach(context, to_.path.other());
  }

 private:
  friend class credit_loans;
  friend class staged_range;
  enum class stage : std::uint8_t { idle, eager, requested, answered };

  void sent() override;
  void moved(std::size_t bytes) override { account(bytes); }
  void send_range(const requested_range& range, std::span<const std::byte> key);
  void publish(rendezvous_request request);
  void account(std::size_t bytes);
  void end() noexcept;
  void withdraw();
  void end_as_withdrawn() noexcept;
  [[nodiscard]] std::uint64_t token() noexcept;
  /// Completes a starved send, and has a copy of it answer the receiver.
  void hand_over_to(send_operation& copy) noexcept;

  // These serve device memory.
  static void on_ipc_request(peer& from, const packet_header& header,
                             std::span<const std::byte> fields);
  bool send_copy();
  void send_staged(const requested_range& request);

  peer& to_;
  envelope key_;
  std::size_t unaccounted_ = 0;  ///< A rendezvous has yet to send or release this many bytes.
  bool synchronous_;
  stage stage_ = stage::idle;
  std::shared_ptr<const type_state> type_;
  std::optional<credit_loans::entry> starved_;
};

}  // namespace mpixx::detail
