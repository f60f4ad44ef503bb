// The contract of a transport: it sends packets, reads and writes a peer's registered memory,
// polls, and gives a thread something to sleep on.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "mpixx/core/base/process_id.hpp"

namespace mpixx::detail {

struct contact;
class rdma_port;

/// The main lane and its side lanes.
inline constexpr std::size_t most_lanes = 8;

/// The fixed part of every packet. Only the engine gives the fields a meaning.
struct packet_header {
  static constexpr std::uint8_t transport_kind =
      255;  ///< A transport's own packets have this kind.

  std::uint8_t kind = 0;
  std::uint8_t variant = 0;
  std::uint16_t detail = 0;
  std::uint32_t context = 0;
  std::uint64_t word = 0;
  std::uint64_t size = 0;  ///< Bytes of data in the whole message, which may span packets.
};

/// The sizes by which the engine chooses how a message travels over a link.
struct link_limits {
  static constexpr std::size_t never = SIZE_MAX;

  /// Gives the size of a message's fragments: small enough that both ends copy at once, and large
  /// enough to be worth a packet.
  [[nodiscard]] std::size_t fragment_for(std::size_t message_bytes) const noexcept {
    return std::clamp((message_bytes + 127) / 128 * 64, smallest_fragment, largest_fragment);
  }

  std::size_t smallest_fragment;  ///< A message up to this size is one packet.
  std::size_t largest_fragment;
  // From these sizes on, a rendezvous moves its data with `link::read` or `link::write` instead of
  // in packets. Where both apply, each end moves half.
  std::size_t smallest_read = never;
  std::size_t smallest_write = never;
  /// From this size on, a one-sided get uses `link::read`, which also spares the target all work.
  std::size_t smallest_get = never;
};

/// What lets a peer write to registered memory. Only the transport that made it can interpret it.
using remote_key = std::vector<std::byte>;

/// The sender's or the receiver's end of a `link::write`.
class bulk_transfer {
 public:
  virtual void moved(std::size_t bytes) = 0;

 protected:
  ~bulk_transfer() = default;
};

enum class write_result : std::uint8_t {
  refused,  ///< Nothing has moved, so the data must go in packets.
  done,     ///< The data is in place, and the receiver has yet to be told.
  posted,   ///< The transport will call `bulk_transfer::moved` at both ends.
};

/// Each of these stands for a transfer in flight outside packets, which rules out a deadlock.
struct moving_data {
  moving_data() noexcept { ++count; }
  moving_data(const moving_data&) = delete;
  moving_data& operator=(const moving_data&) = delete;
  ~moving_data() { --count; }

  static inline std::size_t count = 0;  ///< The lane guards this count.
};

/// Both ends of a link count in one unit, so nothing is in flight if their counts agree.
struct traffic_counts {
  std::uint64_t sent;
  std::uint64_t received;
};

/// A reliable, ordered path to one process.
class link {
 public:
  link(process_id other, const link_limits& limits) noexcept : other_{other}, limits_{limits} {}
  link(const link&) = delete;
  link& operator=(const link&) = delete;
  virtual ~link() = default;

  [[nodiscard]] process_id other() const noexcept { return other_; }
  [[nodiscard]] const link_limits& limits() const noexcept { return limits_; }

  // Sending packets.

  /// Gives room for the next packet's payload, or null if there is none until a later poll.
  virtual std::byte* reserve(std::size_t bytes) = 0;
  /// Sends the packet just reserved. If `may_batch`, the link may hold it until the next poll.
  virtual void commit(const packet_header& header, std::size_t bytes, bool may_batch) = 0;
  /// Asks to be woken when there is room, after `reserve` has failed. False if there may be now.
  virtual bool await_room() { return true; }

  // Reading and writing the peer's memory. A link may refuse any of these, and packets then serve.

  /// Copies from an address in the peer's host memory, or returns false.
  virtual bool read(std::uint64_t /*address*/, std::span<std::byte> /*to*/) { return false; }
  /// Registers `to` for one `write` by the peer. The key is empty if the link refuses.
  virtual remote_key expose(std::span<std::byte> /*to*/, bool /*on_device*/,
                            bulk_transfer& /*transfer*/) {
    return {};
  }
  /// Takes back what was exposed for `transfer`, if the peer has not written to it.
  virtual void revoke(const bulk_transfer& /*transfer*/) noexcept {}
  /// Says whether `write` could take its data from this device memory.
  virtual bool can_write_from_device(std::span<const std::byte> /*from*/) { return false; }
  /// Copies to the memory that the peer has exposed under `key`.
  virtual write_result write(std::span<const std::byte> /*from*/, bool /*on_device*/,
                             std::span<const std::byte> /*key*/, bulk_transfer& /*transfer*/) {
    return write_result::refused;
  }

  // The state of the peer.

  [[nodiscard]] virtual traffic_counts traffic() const noexcept = 0;
  /// Says whether the peer has announced that it may exit, and has shown no sign of life since.
  [[nodiscard]] virtual bool may_be_gone() const noexcept = 0;
  /// Wakes the peer's helper thread, if the peer is busy outside MPI.
  virtual void wake_helper() {}
  /// Gives up a peer that has failed. When this returns, every transfer with it has had its `moved`
  /// or has been revoked, and the transport uses none of their memory. From then on the link
  /// refuses or drops whatever it is given, counts as settled, and reports no error. This may poll,
  /// so it is not called while a packet is handled.
  virtual void abandon() noexcept {}

  void* owner = nullptr;  ///< The engine's state for this link.

 private:
  process_id other_;
  link_limits limits_;

 public:
  rdma_port* rdma = nullptr;  ///< This is the transport's, if it has one.
};

class packet_receiver {
 public:
  /// Handles one packet. The payload lasts until this returns.
  virtual void receive(link& from, const packet_header& header,
                       std::span<const std::byte> payload) = 0;

  /// The waiting thread needs at least this many packets. Looking for more would only delay it.
  std::size_t packets_wanted = 1;
  /// The next poll follows a fruitless one of the same wait. A transport that reads this clears it.
  bool is_spinning = false;

 protected:
  ~packet_receiver() = default;
};

/// The two threads of a process that can sleep on a transport.
enum class listener : std::uint8_t { caller, helper };

/// The descriptors and the time limit that must end a thread's sleep, besides its doorbell.
struct wake_sources {
  int network = -1;
  int device_network = -1;
  std::chrono::microseconds longest = std::chrono::seconds{1};
};

class transport {
 public:
  transport() = default;
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  /// Fills in this transport's part of how this process is reached.
  virtual void describe(contact& own) const = 0;
  /// Admits a process of another job.
  virtual void introduce(const contact& other) = 0;
  /// Gives the one link to a process of this job, or to one that was introduced. The link is made
  /// on first use.
  virtual link& connect(process_id other) = 0;
  /// Hands over some packets that have arrived, and says whether anything happened.
  virtual bool poll(packet_receiver& receiver) = 0;
  /// Arranges a wake-up for the next event. False means that there is work already.
  virtual bool prepare_to_sleep(listener who, wake_sources& sources) = 0;
  /// Sends the packets that links hold back for batching.
  virtual void send_batched() {}
  /// Starts to make sure that all that was sent has arrived, so that this process may exit. Peers
  /// need make no call for that. Until `resume`, a peer that has gone is no fault.
  virtual void begin_settling() {}
  [[nodiscard]] virtual bool has_settled() { return true; }
  virtual void resume() {}
  /// Gives null unless peers' memory can be reached with no work of theirs.
  [[nodiscard]] virtual rdma_port* rdma() const noexcept { return nullptr; }
};

}  // namespace mpixx::detail
