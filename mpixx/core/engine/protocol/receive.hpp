// The receiving side of a message, and messages that arrive before their receive.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/engine/protocol/send.hpp"

namespace mpixx::detail {

struct device_arrival;

/// An eager message with its data behind it in the same allocation, or a rendezvous request.
class unexpected_message {
 public:
  /// `stored` bytes of payload will lie behind the message.
  static unexpected_message& make(peer& from, const envelope& key, std::size_t size,
                                  std::size_t stored);
  void destroy() noexcept;

  [[nodiscard]] status describe() const noexcept {
    return {.source = key.source(), .tag = key.tag(), .bytes = size};
  }
  [[nodiscard]] bool is_rendezvous() const noexcept { return sender != 0; }
  /// Whether it can be received with no more help from its sender.
  [[nodiscard]] bool is_whole() const noexcept { return !is_rendezvous() && arrived == size; }
  [[nodiscard]] std::byte* payload() noexcept { return displaced(this, sizeof *this); }

  [[no_unique_address]] envelope key;
  message_label label;  ///< This lies in the padding of the key.
  unexpected_message* next = nullptr;
  unexpected_message* previous = nullptr;
  unexpected_message* older = nullptr;
  unexpected_message* newer = nullptr;
  index_entry<unexpected_message>* entries = nullptr;
  peer& from;
  std::size_t size;
  std::uint64_t sender = 0;
  union {
    std::uint64_t address;    ///< This is `rendezvous_request::address`.
    std::size_t arrived = 0;  ///< This many bytes of an eager message are here.
  };

 private:
  unexpected_message(peer& origin, const envelope& matched_by, std::size_t bytes) noexcept
      : key{matched_by}, from{origin}, size{bytes} {}
};

/// Makes a receive store `operand op message` (or `message op operand`) in place of the message,
/// straight from the transport's memory. The buffer is one run of host memory.
struct combination {
  void (*kernel)(const std::byte* left, const std::byte* right, std::byte* out,
                 std::size_t count) = nullptr;
  const std::byte* operand = nullptr;  ///< This is as long as the buffer, and may be the buffer.
  std::uint8_t element_size = 1;       ///< A power of two, up to 64.
  bool operand_is_left = false;
};

class receive_operation : public operation, sink, bulk_transfer {
 public:
  receive_operation(lane& engine, const envelope& pattern, const buffer& target) noexcept
      : operation{&engine, pattern.context()}, key{pattern}, data_{target} {}

  /// Keeps the datatype alive, for a receive that outlasts its call.
  void keep_type() { type_ = data_.type->share(); }
  /// `how` must last until the receive completes.
  void combine(const combination& how) noexcept { combination_ = &how; }

  void start() final {
    if (failure) failure = nullptr;
    if (engine->faults != nullptr && is_refused()) [[unlikely]] {
      return;
    }
    if (is_watched) [[unlikely]] {
      engine->helper.add_watcher();
    }
    if (unexpected_message* message = engine->unexpected.find(key)) {
      engine->unexpected.remove(*message);
      start_with(*message);
    } else {
      engine->posted.post(*this);
    }
  }
  /// Receives a message that has been taken out of matching, and frees it.
  void start_with(unexpected_message& message);
  void cancel() final;
  /// Ends a receive that is posted, if it has an obstacle.
  void end_if_obstructed() noexcept;
  /// Ends a receive whose sender has failed before all of the message has come.
  void cut_off() noexcept final;
  void explain(wait_account& account) const final {
    if (outcome.source == any_source) account.for_message(key);
    if (rendezvous_peer_ != nullptr)
      account.for_process(rendezvous_peer_->path.other(), "to send data");
  }
  [[nodiscard]] bool only_receives() const noexcept final { return true; }
  void check() final {
    if (failure) [[unlikely]] {
      std::rethrow_exception(failure);
    }
    if (truncated()) [[unlikely]] {
      fail_truncated();
    }
    if (!data_.contiguous) [[unlikely]] {
      check_whole_elements();
    }
  }

  /// The size of the message that matched, which may be more than `outcome.bytes`.
  [[nodiscard]] std::size_t message_size() const noexcept { return message_size_; }
  [[nodiscard]] bool truncated() const noexcept {
    return message_size_ > outcome.bytes && !outcome.cancelled;
  }

  static void install_handlers(lane& engine) noexcept;

  [[no_unique_address]] envelope key;
  bool is_watched = false;  ///< It is large and outlasts its call: a watcher, until it matches.
  std::uint32_t place = 0;  ///< During a rendezvous, this is its place in `peer::receives`.
  receive_operation* next = nullptr;
  receive_operation* previous = nullptr;
  std::uint64_t order = 0;
  std::exception_ptr failure;  ///< It has an obstacle, device memory has failed, or types differ.

 protected:
  /// Gives what keeps any message from matching. The lane has `faults`.
  [[nodiscard]] virtual std::exception_ptr obstacle() const noexcept {
    return engine->faults->obstacle_to_receive(key);
  }

 private:
  /// A receive that has no buffer of its own may now provide one, for a message that is too large.
  virtual void make_room(buffer& /*target*/, std::size_t /*size*/) noexcept {}
  static void on_eager(peer& from, const packet_header& header, std::span<const std::byte> first);
  static void on_rendezvous_request(peer& from, const packet_header& header,
                                    std::span<const std::byte> fields);
  bool is_refused();
  void end_unmatched() noexcept;
  void matched(const envelope& message, std::size_t size) noexcept;
  void check_label(peer& from, const envelope& message, message_label label);
  void accept_rendezvous(peer& from, const rendezvous_request& request,
                         std::span<const std::byte> attached);
  std::size_t request_from_host(const rendezvous_request& request);
  bool start_read(std::uint64_t sender, std::span<const std::byte> region);
  void request_packets(std::uint64_t sender, std::size_t offset, std::size_t size);
  void request_write(std::uint64_t sender, std::size_t offset, std::size_t size);
  void store(std::span<const std::byte> piece, std::size_t offset);
  void take(std::span<const std::byte> piece, bool last) final;
  void moved(std::size_t bytes) final;
  [[noreturn]] void fail_truncated() const;
  void check_whole_elements() const;

  // These serve device memory, on either side.
  static void on_ipc_written(peer& from, const packet_header& header,
                             std::span<const std::byte> fields);
  static void on_unreadable(peer& from, const packet_header& header,
                            std::span<const std::byte> fields);
  std::size_t request_with_device(const rendezvous_request& request);
  bool request_by_ipc(std::uint64_t sender);
  void store_on_device(std::span<const std::byte> piece, std::size_t offset) noexcept;

  buffer data_;
  const combination* combination_ = nullptr;
  std::size_t message_size_ = 0;
  std::size_t position_ = 0;         ///< Where the next piece in packets belongs.
  std::size_t missing_ = 0;          ///< Bytes that the sender has yet to provide.
  peer* rendezvous_peer_ = nullptr;  ///< This is set only during a rendezvous.
  std::shared_ptr<device_arrival> device_;
  std::shared_ptr<const type_state> type_;
};

}  // namespace mpixx::detail
