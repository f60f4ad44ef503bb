// What a program's ThreadSanitizer can be told. Ignoring writes covers reads as well.
#pragma once

// Null in a program that is built without that sanitizer.
extern "C" {
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
[[gnu::weak]] void AnnotateHappensBefore(const char* file, int line, const volatile void* address);
[[gnu::weak]] void AnnotateHappensAfter(const char* file, int line, const volatile void* address);
}

namespace mpixx::detail {

/// The sanitizer of a program sees the library's copies and allocations, but not the lane's lock
/// that orders them, unless the library is built with it too.
inline bool has_blind_sanitizer() noexcept {
#ifdef __SANITIZE_THREAD__
  return false;
#else
  return AnnotateIgnoreWritesBegin != nullptr;
#endif
}

}  // namespace mpixx::detail
