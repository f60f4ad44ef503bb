// A connection on which two event loops exchange PMI lines. Sending never blocks.
#pragma once

#include <array>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/wire/channel.hpp"
#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::detail {

/// Says whether a connection has ended because its other end has closed it.
inline bool has_closed(std::error_code cause) noexcept {
  return cause == asio::error::eof || cause == asio::error::connection_reset;
}

/// Runs `action` when the processes behind a connection that has ended cannot run any more.
inline void after_fencing(asio::io_context& events, std::error_code cause,
                          std::function<void()> action) {
  const auto timer = std::make_shared<asio::steady_timer>(events, time_to_fence(has_closed(cause)));
  timer->async_wait([timer, action = std::move(action)](std::error_code) { action(); });
}

/// A link that listens keeps itself alive until it is closed.
class line_link : public std::enable_shared_from_this<line_link> {
 public:
  using line_handler = std::function<void(const pmi_message&)>;
  using end_handler = std::function<void(std::error_code)>;

  line_link(asio::io_context& events, descriptor socket) : socket_{events, socket.release()} {}

  /// Starts reading, or replaces the handlers. An `error` from `on_line` ends the connection.
  void listen(line_handler on_line, end_handler on_end) {
    on_end_ = std::move(on_end);
    if (!std::exchange(on_line_, std::move(on_line))) read();
  }

  void send(const std::string& line) {
    if (!socket_.is_open()) return;
    const bool was_idle = unsent_.empty();
    unsent_.append(line).push_back('\n');
    if (was_idle) write();
  }

  /// Blocks until the kernel has taken all that was sent. The event loop has stopped.
  void flush(deadline end) {
    if (socket_.is_open()) exchange_bytes(native_handle(), std::exchange(unsent_, {}), 0, end);
  }

  /// Ends the connection without a call of `on_end`.
  void close() { socket_.close(); }
  [[nodiscard]] int native_handle() { return socket_.native_handle(); }

 private:
  void read() {
    socket_.async_read_some(asio::buffer(block_),
                            [self = shared_from_this()](std::error_code failure, auto count) {
                              if (!failure) failure = self->take(count);
                              if (!self->socket_.is_open()) return;
                              if (!failure) return self->read();
                              self->close();
                              self->on_end_(failure);
                            });
  }

  std::error_code take(std::size_t count) try {
    unread_.append(block_.data(), count);
    for (std::size_t end = 0;
         socket_.is_open() && (end = unread_.find('\n')) != std::string::npos;) {
      const pmi_message line{unread_.substr(0, end)};
      unread_.erase(0, end + 1);
      line_handler{on_line_}(line);  // The handler may replace itself.
    }
    if (unread_.size() > longest_pmi_line) fail(errc::other, "a line has no end");
    return {};
  } catch (const error&) {
    return std::make_error_code(std::errc::protocol_error);
  }

  void write() {
    const ssize_t count = send_with(native_handle(), unsent_, {});
    // The reading side reports a connection that has failed.
    if (count < 0 && errno != EAGAIN) return unsent_.clear();
    if (count > 0) unsent_.erase(0, count);
    if (unsent_.empty()) return;
    socket_.async_wait(asio::posix::descriptor_base::wait_write, [self = shared_from_this()](auto) {
      if (self->socket_.is_open()) self->write();
    });
  }

  asio::posix::stream_descriptor socket_;
  line_handler on_line_;
  end_handler on_end_;
  std::array<char, 4096> block_{};
  std::string unread_;
  std::string unsent_;
};

}  // namespace mpixx::detail
