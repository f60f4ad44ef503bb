// The annotations of a program's ThreadSanitizer. Those that ignore writes ignore reads too.
#pragma once

// These functions are null in a program that is built without ThreadSanitizer.
extern "C" {
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
[[gnu::weak]] void AnnotateHappensBefore(const char* file, int line, const volatile void* address);
[[gnu::weak]] void AnnotateHappensAfter(const char* file, int line, const volatile void* address);
}

namespace mpixx::detail {

/// Says whether the program is built with ThreadSanitizer and the library is not. The sanitizer
/// then sees the library's copies and allocations, but not the lane's lock that orders them.
inline bool has_blind_sanitizer() noexcept {
#ifdef __SANITIZE_THREAD__
  return false;
#else
  return AnnotateIgnoreWritesBegin != nullptr;
#endif
}

}  // namespace mpixx::detail
