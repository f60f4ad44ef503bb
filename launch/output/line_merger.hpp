// Merges the output of many ranks into one stream, so that no two ranks' lines mix.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace mpixx::launch {

/// Whole lines pass at once. The start of a line is held for `prompt_delay` and then shown, since
/// it may be a prompt. Other ranks then wait for that line to end, for up to `longest_wait`, after
/// which a newline is put in. One rank's output, unlabelled, passes byte for byte.
class line_merger {
 public:
  using clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds prompt_delay{50};
  static constexpr std::chrono::seconds longest_wait{2};
  /// With more bytes than this held, nothing waits.
  static constexpr std::size_t most_held = std::size_t{64} << 20;

  /// Without `label_of`, lines get no label.
  line_merger(std::function<std::string(int rank)> label_of,
              std::function<void(std::string_view)> write);

  void add(int rank, std::string_view bytes, clock::time_point now);
  /// Notes that the rank will write no more.
  void end(int rank, clock::time_point now);
  /// Writes what has waited long enough. The owner calls this every `prompt_delay` while
  /// `holds_bytes` is true.
  void release_due(clock::time_point now);
  [[nodiscard]] bool holds_bytes() const { return held_ > 0; }
  /// Ends the line that is open, if one is.
  void break_line();

 private:
  struct source {
    std::string bytes;
    std::size_t whole = 0;  ///< This many of `bytes` form whole lines.
    clock::time_point since;
    bool ended = false;
  };

  [[nodiscard]] bool may_write(int rank, clock::time_point now) const;
  void release_lines(int rank, clock::time_point now);
  void release_rest(int rank, clock::time_point now);
  void release(int rank, std::size_t count, clock::time_point now);
  [[nodiscard]] std::string with_labels(int rank, std::string_view bytes) const;

  static constexpr int nobody = -1;

  std::map<int, source> sources_;
  std::function<std::string(int rank)> label_of_;
  std::function<void(std::string_view)> write_;
  std::size_t held_ = 0;
  int open_line_ = nobody;  ///< This rank's unfinished line ends the stream so far.
};

}  // namespace mpixx::launch
