// A lifeline: the TCP connection by which two ranks watch each other and pass news on.
//
// The caller sends the other rank's password, and that rank proves itself with its answer. Both are
// known only from its watch record. Kernels make and keep the connection, so neither rank need run.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx::detail {

/// A rank publishes this through the launcher. It has no padding, because it is sent as bytes.
struct watch_record {
  using secret = std::array<std::uint64_t, 2>;

  socket_address address;  ///< The port is 0 if the rank does not listen.
  std::uint16_t survives = 0;
  std::uint32_t network = 0;  ///< This tells the network namespaces of one machine apart.
  secret password{};
  secret answer{};
};

/// What ranks tell each other.
struct lifeline_note {
  enum class kind : std::uint32_t {
    failed,   ///< So many ranks have failed, from `rank` on.
    arrived,  ///< The sender's subtree has reached the barrier of this number.
    passed,   ///< Everyone has reached the barrier of this number.
    left,     ///< The sender has finalized.
    aborted,  ///< The job ends with this status.
  };

  kind what;
  std::int32_t rank = 0;
  std::uint32_t number = 0;
};

class lifeline {
 public:
  enum class state : std::uint8_t { open, closed, silent };

  /// This is the end of the rank that has been called. It trusts nobody yet.
  lifeline(descriptor socket, const watch_record& own);
  lifeline(descriptor socket, int self, int other, const watch_record& others);

  /// Gives the other rank, or -1 while a caller has not proved itself.
  [[nodiscard]] int other() const noexcept { return other_; }
  [[nodiscard]] bool is_trusted() const noexcept { return is_trusted_; }
  [[nodiscard]] state condition() const noexcept { return condition_; }
  [[nodiscard]] pollfd awaited() const noexcept;

  void send(const lifeline_note& note);
  /// Writes what `send` has queued, as far as that does not block.
  void flush() noexcept;
  /// Gives the notes that have come from a rank which has proved itself. It does not block.
  std::vector<lifeline_note> receive();

  // The other rank has been told so much.
  std::size_t failures_told = 0;
  std::uint32_t arrival_told = 0;
  std::uint32_t passing_told = 0;

 private:
  struct greeting {
    watch_record::secret proof;
    std::int64_t rank;
  };

  void note_outcome(ssize_t count) noexcept;
  void check_greeting();

  descriptor socket_;
  int other_ = -1;
  watch_record::secret expected_;
  std::optional<watch_record::secret> reply_;
  bool is_trusted_ = false;
  state condition_ = state::open;
  std::string incoming_;
  std::string outgoing_;
};

/// Tries to connect to an address a number of times. Tries are counted, and not the time, so that a
/// process which was stopped meanwhile draws no false conclusion.
class dialer {
 public:
  enum class outcome : std::uint8_t { pending, connected, refused, silent };

  dialer(const socket_address& to, int tries, std::chrono::milliseconds each)
      : to_{to}, tries_left_{tries}, each_{each} {}

  outcome advance();
  [[nodiscard]] int tries_left() const noexcept { return tries_left_; }
  /// `advance` has more to say after this event, or at `next_try`.
  [[nodiscard]] pollfd awaited() const noexcept;
  [[nodiscard]] deadline next_try() const noexcept { return next_try_; }
  descriptor take_socket() noexcept {
    return attempt_ ? std::move(attempt_->socket) : descriptor{};
  }

 private:
  socket_address to_;
  int tries_left_;
  std::chrono::milliseconds each_;
  deadline next_try_;
  std::optional<connection_attempt> attempt_;
};

}  // namespace mpixx::detail
