// Where in the program something happened.
//
// A place travels inside a text as a mark, which holds files and offsets. Only whoever prints the
// text looks the source line up, so that a hundred ranks need not each read the debug information.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace mpixx::detail {

/// What the calling thread's stack says. Finding it allocates nothing, so a crash handler may.
class call_site {
 public:
  /// Nothing is recorded while a program runs, so this walks the stack. In a signal handler it
  /// gives the place that was interrupted.
  static call_site of_this_thread() noexcept;
  static call_site returning_to(const void* address) noexcept;

  /// Empty if no frame is the program's.
  [[nodiscard]] std::string_view mark() const noexcept { return {mark_.data(), length_}; }
  /// These go on from a text: " at PLACE", or the same on a line of its own; or nothing.
  [[nodiscard]] std::string as_suffix() const {
    return length_ == 0 ? "" : " at " + std::string{mark()};
  }
  [[nodiscard]] std::string as_last_line() const { return length_ == 0 ? "" : "\n " + as_suffix(); }

  std::string_view call;  ///< The MPI function that the thread is in, if any.

 private:
  /// False once there are enough.
  bool add_frame(const char* instruction) noexcept;

  std::array<char, 1400> mark_{};
  std::size_t length_ = 0;
  int frames_ = 0;
};

/// Replaces each mark with "FILE:LINE", or else with a function and an offset. It runs addr2line.
std::string with_source_lines(std::string_view marked);

}  // namespace mpixx::detail
