// What a transport offers: ordered packets to one process, bulk moves, polling and sleeping.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "mpixx/comm/detail/process_id.hpp"

namespace mpixx::detail {

struct contact;

/// The main lane and its side lanes.
inline constexpr std::size_t most_lanes = 8;

/// The fixed part of every packet. Only the engine gives the fields a meaning, except that a
/// transport may keep the kind 255 for packets of its own.
struct packet_header {
  std::uint8_t kind = 0;
  std::uint8_t variant = 0;
  std::uint16_t detail = 0;
  std::uint32_t context = 0;
  std::uint64_t word = 0;
  std::uint64_t size = 0;  ///< Bytes of data in the whole message, which may span packets.
};

/// One end of a transfer that the transport moves without packets.
class bulk_transfer {
 public:
  virtual void moved(std::size_t bytes) = 0;

 protected:
  ~bulk_transfer() = default;
};

/// A member of whatever the network moves without packets, so that it counts as on its way.
struct moving_data {
  moving_data() noexcept { ++count; }
  moving_data(const moving_data&) = delete;
  moving_data& operator=(const moving_data&) = delete;
  ~moving_data() { --count; }

  static inline std::size_t count = 0;  ///< The lane guards it.
};

/// In any unit that both ends of a link share, so that nothing is on its way if they agree.
struct traffic_counts {
  std::uint64_t sent;
  std::uint64_t received;
};

struct sender_state {
  bool is_busy;  ///< It has a large message of ours to receive.
  bool repeats;  ///< See `link::looks_unchanged`.
};

struct bulk_plan {
  std::size_t fetched = 0;  ///< The receiver takes this many bytes from the start, with `fetch`.
  bool exposed = true;      ///< It offers the room for the rest with `expose`.
};

enum class delivery : std::uint8_t {
  refused,  ///< Nothing moved: send the data in packets.
  written,  ///< The data is in place, and the other end does not know.
  posted,   ///< Both ends will hear `moved`.
};

enum class loan_state : std::uint8_t {
  open,
  fetched,  ///< The other end has all the data.
  ended,    ///< It has none: send the data in packets.
};

/// A reliable, ordered path to one process.
class link {
 public:
  link(process_id other, std::size_t smallest_fragment, std::size_t largest_fragment) noexcept
      : other_{other}, smallest_fragment_{smallest_fragment}, largest_fragment_{largest_fragment} {}
  link(const link&) = delete;
  link& operator=(const link&) = delete;
  virtual ~link() = default;

  [[nodiscard]] process_id other() const noexcept { return other_; }

  /// A message up to this size is one packet.
  [[nodiscard]] std::size_t smallest_fragment() const noexcept { return smallest_fragment_; }
  /// Pieces small enough that both ends copy at once, and large enough to be worth a packet.
  [[nodiscard]] std::size_t fragment_for(std::size_t message_bytes) const noexcept {
    return std::clamp((message_bytes + 127) / 128 * 64, smallest_fragment_, largest_fragment_);
  }

  /// Room for the next packet's payload, or null if there is none until a later poll.
  virtual std::byte* reserve(std::size_t bytes) = 0;
  /// The same for a payload that will be gathered from many runs, and probably scattered.
  virtual std::byte* reserve_to_gather(std::size_t bytes) { return reserve(bytes); }
  /// Sends the packet just reserved. If `may_linger`, it may wait for company until the next poll.
  virtual void commit(const packet_header& header, std::size_t bytes, bool may_linger) = 0;
  /// Sends a packet whose payload is ready in memory, or returns false if there is no room.
  virtual bool send(const packet_header& header, std::span<const std::byte> payload) {
    std::byte* const space = reserve(payload.size());
    if (space == nullptr) return false;
    // GCC 12 turns the ranges form of this into a loop over bytes.
    std::copy(payload.begin(), payload.end(), space);
    commit(header, payload.size(), false);
    return true;
  }
  /// After `reserve` failed: asks to be woken when there is room. False if there may be by now.
  virtual bool await_room() { return true; }
  /// Whether a long payload would cost less after the next packet has been read, which has arrived.
  [[nodiscard]] virtual bool should_read_first() const noexcept { return false; }

  /// Sends a packet that lets the other process fetch `data` at once, if that has been faster than
  /// packets. Otherwise they must follow. One loan is open at a time.
  virtual bool lend(const packet_header& /*header*/, std::span<const std::byte> /*data*/) {
    return false;
  }
  /// A loan ends by itself within microseconds, or now if `urgent`.
  virtual loan_state review_loan(bool /*urgent*/) { return loan_state::ended; }
  /// Answers such a packet, and says whether the data is in `to`. An empty `to` refuses it.
  virtual bool borrow(std::span<const std::byte> /*payload*/, std::span<std::byte> /*to*/) {
    return false;
  }

  /// Whether a large message seems to be what the last of its size was.
  virtual bool looks_unchanged(std::span<const std::byte> /*data*/) noexcept { return false; }
  /// How best to receive a large message that is one run of host memory on both sides.
  virtual bulk_plan plan(std::size_t /*bytes*/, sender_state /*sender*/) { return {}; }
  /// Tells the link how long a piece of such a message took to copy out of its packet.
  virtual void note_copy(std::size_t /*message_bytes*/, std::size_t /*piece_bytes*/,
                         std::chrono::nanoseconds /*took*/) noexcept {}
  /// Says that all of a message has arrived, by whatever way.
  virtual void arrived(const bulk_transfer& /*transfer*/) noexcept {}
  /// Reads the start of a message from the other process's memory, or returns false.
  virtual bool fetch(std::uint64_t /*address*/, std::span<std::byte> /*to*/,
                     std::size_t /*message_bytes*/) {
    return false;
  }
  /// A key with which the other process can `deliver` into `to`, or 0 if packets are better.
  virtual std::uint64_t expose(std::span<std::byte> to, bulk_transfer& transfer) = 0;
  virtual delivery deliver(std::span<const std::byte> from, std::uint64_t key,
                           bulk_transfer& transfer) = 0;

  /// Whether the link could move this device memory itself.
  virtual bool reaches_device(std::span<const std::byte> /*memory*/) { return false; }
  /// As `expose` and `deliver`, where one end or both are on a device. The key is a ticket of any
  /// length, or empty. If the data comes in packets after all, `arrived` takes the room back.
  virtual std::vector<std::byte> expose_direct(std::span<std::byte> /*to*/, bool /*on_device*/,
                                               bulk_transfer& /*transfer*/) {
    return {};
  }
  virtual delivery deliver_direct(std::span<const std::byte> /*from*/, bool /*on_device*/,
                                  std::span<const std::byte> /*ticket*/,
                                  bulk_transfer& /*transfer*/) {
    return delivery::refused;
  }

  [[nodiscard]] virtual traffic_counts traffic() const noexcept = 0;

  /// Whether the other process has taken leave, and has given no sign of life since.
  [[nodiscard]] virtual bool may_be_gone() const noexcept = 0;

  /// Wakes the other process's helper thread, if that process is busy outside MPI.
  virtual void nudge() {}

  void* owner = nullptr;  ///< The engine's state for this link.

 private:
  process_id other_;
  std::size_t smallest_fragment_;
  std::size_t largest_fragment_;
};

class packet_receiver {
 public:
  /// The payload lasts until this returns.
  virtual void receive(link& from, const packet_header& header,
                       std::span<const std::byte> payload) = 0;

  /// How many packets the waiting thread needs at least. A look for more would only delay it.
  std::size_t packets_wanted = 1;

 protected:
  ~packet_receiver() = default;
};

/// The two threads of a process that can sleep on a transport.
enum class listener : std::uint8_t { caller, helper };

/// What a thread that is about to sleep must wake for, besides its doorbell.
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
  /// The one link to a process of this job, or to one that was introduced. It is made on first use.
  virtual link& connect(process_id other) = 0;
  /// Hands over some packets that have arrived, and says whether anything happened.
  virtual bool poll(packet_receiver& receiver) = 0;
  /// Arranges a wake-up for the next event. False means that there is work already.
  virtual bool prepare_to_sleep(listener who, wake_sources& sources) = 0;
  virtual void send_lingering() {}
  /// Starts to make sure that all that was sent has arrived, so that this process may exit. Peers
  /// need make no call for that. Until `resume`, a peer that has gone is no fault.
  virtual void begin_settling() {}
  [[nodiscard]] virtual bool has_settled() { return true; }
  virtual void resume() {}
};

}  // namespace mpixx::detail
