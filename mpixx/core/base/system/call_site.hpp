// Where in the program something happened.
//
// A call site travels inside a text as a *mark*, which holds object files and offsets. Only the
// process that prints the text looks the source line up, so that a hundred ranks need not each read
// the debug information.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace mpixx::detail {

/// The program's innermost stack frames. Finding them allocates nothing, so a crash handler may do
/// it.
class call_site {
 public:
  /// Walks the calling thread's stack. In a signal handler it gives the place that was interrupted.
  static call_site of_this_thread() noexcept;
  static call_site returning_to(const void* address) noexcept;

  /// The mark is empty if no frame is the program's.
  [[nodiscard]] std::string_view mark() const noexcept { return {mark_.data(), length_}; }
  /// These give " at PLACE" to append to a message, on its last line or on a new one. They are
  /// empty if the mark is.
  [[nodiscard]] std::string as_suffix() const {
    return length_ == 0 ? "" : " at " + std::string{mark()};
  }
  [[nodiscard]] std::string as_last_line() const { return length_ == 0 ? "" : "\n " + as_suffix(); }

  std::string_view call;  ///< This names the MPI function that the thread is in, if any.

 private:
  /// Returns false once the mark has enough frames.
  bool add_frame(const char* instruction) noexcept;

  std::array<char, 1400> mark_{};
  std::size_t length_ = 0;
  int frames_ = 0;
};

/// Replaces each mark with "FILE:LINE", or else with a function and an offset. It runs addr2line.
std::string with_source_lines(std::string_view marked);

}  // namespace mpixx::detail
