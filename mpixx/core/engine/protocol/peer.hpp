// Another process as a lane sees it: messages of any length, in order, over a link's packets.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "mpixx/core/base/queue.hpp"
#include "mpixx/core/base/unordered_list.hpp"
#include "mpixx/core/engine/protocol/credit_loans.hpp"
#include "mpixx/core/engine/protocol/credit_pool.hpp"
#include "mpixx/core/engine/protocol/packets.hpp"
#include "mpixx/core/transport/link.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {

class lane;
class receive_operation;
class send_operation;
class staged_range;

/// A message on its way into a link: a header, a few fixed fields, and a range of a buffer.
class outgoing {
 public:
  static constexpr std::size_t largest_prefix = 48;

  /// Sets the message up to send `fields`, then `first_header.size` bytes of `data` from `offset`.
  void prepare(const packet_header& first_header, std::span<const std::byte> fields,
               std::size_t offset = 0) noexcept {
    header = first_header;
    prefix_size = static_cast<std::uint8_t>(fields.size());
    copy_run(prefix.data(), fields.data(), fields.size());
    position = offset;
    left = first_header.size;
    begun = false;
  }

  /// This is called when the link has taken the last byte.
  virtual void sent() = 0;

  outgoing* next = nullptr;
  outgoing* previous = nullptr;  ///< This is set in an outbox, and stale at its front.
  buffer data;
  packet_header header;
  std::size_t position = 0;
  std::size_t left = 0;
  std::uint16_t granule = 64;  ///< Every piece but the last is a multiple of this.
  std::uint8_t prefix_size = 0;
  bool begun = false;
  std::array<std::byte, largest_prefix> prefix;

 protected:
  outgoing() noexcept {}  // NOLINT(modernize-use-equals-default): leaves the prefix unwritten.
  ~outgoing() = default;
};

/// Where the pieces of an arriving message go.
class sink {
 public:
  virtual void take(std::span<const std::byte> piece, bool last) = 0;
  /// This is called in place of the remaining pieces if their sender has failed.
  virtual void cut_off() noexcept {}

 protected:
  ~sink() = default;
};

/// Appends the pieces to a run of memory.
class appending_sink final : public sink {
 public:
  /// `filled` counts the bytes that have been appended.
  void aim_at(std::byte* start, std::size_t& filled) noexcept {
    start_ = start;
    filled_ = &filled;
  }
  void take(std::span<const std::byte> piece, bool /*last*/) override {
    copy_run(start_ + *filled_, piece.data(), piece.size());
    *filled_ += piece.size();
  }

 private:
  std::byte* start_ = nullptr;
  std::size_t* filled_ = nullptr;
};

/// Everything here is used with the lane held.
class peer {
 public:
  peer(lane& engine, link& path, std::size_t credit, std::uint32_t number) noexcept
      : engine{engine}, path{path}, credit{credit}, credit_batch{credit / 4}, number{number} {}

  /// Sends a message now and in one packet, or returns false.
  bool try_send(const packet_header& header, std::span<const std::byte> prefix, const buffer& data,
                bool may_batch) {
    const std::size_t bytes = prefix.size() + data.size;
    if (!outbox_.empty() || bytes > path.limits().smallest_fragment) return false;
    std::byte* space = path.reserve(bytes);
    if (space == nullptr) return false;
    copy_run(space, prefix.data(), prefix.size());
    pack(data, 0, {space + prefix.size(), data.size});
    path.commit(header, bytes, may_batch);
    return true;
  }

  /// Sends a message after everything sent before. Its `sent` may be called before this returns.
  void send(outgoing& message);
  /// Sends a message that owns its data, in order. `original` is told when it has been sent.
  void send_copy(const packet_header& header, std::vector<std::byte> data,
                 outgoing* original = nullptr);
  /// Sends one short packet, in order. The fields are copied if they must wait.
  void send_fields(const packet_header& header, std::span<const std::byte> fields = {});
  /// Sends one short packet whose order does not matter, so that it can pass long data.
  void send_overtaking(const packet_header& header, std::span<const std::byte> fields = {});
  /// Takes back a message of which nothing has been sent.
  bool recall(outgoing& message) noexcept;

  /// Feeds waiting messages to the link, and says whether any packet went.
  bool flush();
  [[nodiscard]] bool has_backlog() const noexcept { return !outbox_.empty(); }

  /// Gives `to` a message's first piece now, and the rest of its `size` bytes as they arrive.
  void receive_into(sink& to, std::size_t size, std::span<const std::byte> first) {
    incoming = &to;
    incoming_left_ = size;
    receive_more(first);
  }
  void receive_more(std::span<const std::byte> piece) {
    incoming_left_ -= piece.size();
    incoming->take(piece, incoming_left_ == 0);
  }

  /// Brackets a wait for something that this peer must do, so that its helper can be woken.
  void expect_action();
  void action_done() noexcept { --expected_actions_; }
  [[nodiscard]] bool is_quiet() const noexcept {
    return is_lost || (outbox_.empty() && expected_actions_ == 0);
  }
  /// Whether a part of a message from this peer has come, and the rest has not.
  [[nodiscard]] bool is_mid_message() const noexcept { return incoming_left_ != 0; }

  /// Abandons the link to a peer that `is_lost`, and ends the messages that are under way.
  void give_up() noexcept;

  lane& engine;
  link& path;
  std::size_t credit;           ///< The peer has room for this many more eager bytes.
  std::size_t credit_owed = 0;  ///< This many of its eager bytes are yet to be credited.
  std::size_t credit_batch;     ///< Credit goes back once this much is owed.
  sink* incoming = nullptr;
  staged_range* newest_staged = nullptr;  ///< The last staged range in line for this peer.
  appending_sink unexpected_payload;      ///< This takes a message that no receive matched.
  const std::uint32_t number;             ///< The index among the peers of its lane.
  /// The process has failed. Nothing more is taken from it, and what is sent to it is dropped.
  bool is_lost = false;

 private:
  friend class peer_table;

  bool try_send_fields(const packet_header& header, std::span<const std::byte> fields);
  bool push(outgoing& message);
  void pack_or_end_job(const outgoing& message, std::span<std::byte> to) noexcept;

  queue<outgoing> outbox_;
  std::size_t incoming_left_ = 0;
  std::size_t expected_actions_ = 0;
  bool listed_with_backlog_ = false;
  bool listed_as_awaited_ = false;

 public:
  // These lie last, away from what every message touches.
  unordered_list<send_operation> sends;        ///< These are in a rendezvous with the peer.
  unordered_list<receive_operation> receives;  ///< So are these.
  credit_loans loans;
  extra_credit extra;
};

}  // namespace mpixx::detail
