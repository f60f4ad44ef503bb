// One end of the control connection between mpiexec and an agent. Sending never blocks.
#pragma once

#include <array>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/write.hpp>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "launch/hosts/frames.hpp"
#include "mpixx/core/base/system/descriptor.hpp"

namespace mpixx::launch {

class control_link {
 public:
  /// `on_end` runs once, when the connection has ended or failed.
  control_link(asio::io_context& events, detail::descriptor socket,
               std::function<void(const frame&)> on_frame,
               std::function<void(std::error_code)> on_end)
      : socket_{events, socket.release()},
        on_frame_{std::move(on_frame)},
        on_end_{std::move(on_end)} {
    read();
  }

  using encoded = std::shared_ptr<const std::string>;

  void send(const frame& whole) { send(std::make_shared<const std::string>(encode(whole))); }
  /// Sends frames whose bytes many links may share.
  void send(encoded frames) {
    if (!socket_.is_open()) return;
    waiting_.push_back(std::move(frames));
    if (writing_.empty()) write();
  }

  /// Ends the connection without a call of `on_end`.
  void close() { socket_.close(); }

 private:
  void read() {
    socket_.async_read_some(asio::buffer(block_), [this](std::error_code failure, auto count) {
      if (failure || !socket_.is_open()) return end(failure);
      if (frames_.add({block_.data(), count}, on_frame_)) return read();
      end(std::make_error_code(std::errc::protocol_error));
    });
  }

  void write() {
    writing_ = std::exchange(waiting_, {});
    if (writing_.empty()) return;
    std::vector<asio::const_buffer> pieces;
    pieces.reserve(writing_.size());
    for (const encoded& each : writing_) pieces.push_back(asio::buffer(*each));
    asio::async_write(socket_, pieces, [this](std::error_code failure, auto) {
      // What the other end sent before it closed may still be unread.
      if (failure == asio::error::timed_out) return end(failure);
      if (!failure) write();
    });
  }

  void end(std::error_code cause) {
    if (!socket_.is_open()) return;
    socket_.close();
    on_end_(cause);
  }

  asio::posix::stream_descriptor socket_;
  std::function<void(const frame&)> on_frame_;
  std::function<void(std::error_code)> on_end_;
  std::array<char, 4096> block_;
  frame_reader frames_;
  std::vector<encoded> writing_;
  std::vector<encoded> waiting_;
};

}  // namespace mpixx::launch
