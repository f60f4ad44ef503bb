// What travels between mpiexec and its agent on another host.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace mpixx::launch {

/// An agent has a connection for each channel, so that a slow reader of one holds up no other.
/// Only a job that survives failures has the `pulse`. It carries nothing, so that both ends know
/// how soon the other notices that it is cut.
enum class agent_channel : std::uint8_t { control, output, input, pulse };

enum class frame_kind : std::uint32_t {
  // These frames describe the host's share of the job. In the first four, `number` is a program's.
  argument,
  variable,  ///< `bytes` is NAME=VALUE.
  fallback,  ///< This is a variable that yields to the agent's own.
  folder,
  rank,     ///< `number` is a rank, and `bytes` its program's number, a space and its processors.
  start,    ///< `number` is the job's size, and `bytes` the rank that reads input.
  signal,   ///< `number` is a signal to send to every rank.
  table,    ///< `bytes` is a piece of the values of run `number`. Empty bytes end the table.
  finish,   ///< `number` is how many milliseconds to linger. With `bytes`, stragglers are killed.
  pmi,      ///< `bytes` goes to or comes from rank `number`. Empty bytes close its connection.
  started,  ///< `bytes` is the process id of rank `number`, a space and its executable.
  ended,    ///< `bytes` is what waitpid has said of rank `number`.
  program_ended,  ///< `bytes` is the run whose program has ended behind the wrapper of that rank.
  notices,        ///< `bytes` is an array of `notice`, for all ranks of the host.
  failed,         ///< `number` is an exit status, and `bytes` why the share did not start.
  // These frames carry the streams of rank `number`. Empty bytes end a stream.
  output,
  errors,
};

struct frame {
  frame_kind kind;
  int number = 0;
  std::string_view bytes{};
};

/// Both ends run the same build, so fields are in its byte order.
struct frame_header {
  frame_kind kind;
  std::int32_t number;
  std::uint32_t size;
};

inline std::string encode(const frame& whole) {
  const frame_header header{whole.kind, whole.number,
                            static_cast<std::uint32_t>(whole.bytes.size())};
  return std::string{reinterpret_cast<const char*>(&header), sizeof header}.append(whole.bytes);
}

class frame_reader {
 public:
  /// This bound is above the 128 KiB that Linux allows an argument or a variable.
  static constexpr std::size_t longest = 1 << 20;

  /// Passes each frame that is now whole to `use`. It returns false if the bytes are no valid
  /// frames.
  template <class Use>
  [[nodiscard]] bool add(std::string_view bytes, const Use& use) {
    unread_ += bytes;
    std::string_view rest = unread_;
    for (frame_header header; rest.size() >= sizeof header;) {
      std::memcpy(&header, rest.data(), sizeof header);
      if (header.size > longest || header.kind > frame_kind::errors) return false;
      if (rest.size() < sizeof header + header.size) break;
      use(frame{header.kind, header.number, rest.substr(sizeof header, header.size)});
      rest.remove_prefix(sizeof header + header.size);
    }
    unread_.erase(0, unread_.size() - rest.size());
    return true;
  }

 private:
  std::string unread_;
};

}  // namespace mpixx::launch
