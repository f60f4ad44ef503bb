// A shared library that is loaded at run time, so that only the jobs that need it pay for it.
#pragma once

#include <dlfcn.h>

#include <atomic>

/// Gives a pointer to a function of a `shared_library`, with the type that its header declares.
/// Each use of this macro looks the function up once.
#define MPIXX_FUNCTION_OF(library, name)                                                     \
  [] {                                                                                       \
    static const auto function = reinterpret_cast<decltype(&(name))>((library).find(#name)); \
    return function;                                                                         \
  }()

namespace mpixx::detail {

/// A library is never unloaded. Any thread may call any member. This class has no lock, which could
/// deadlock with the dynamic linker's: threads that load at the same time get the same handle.
class shared_library {
 public:
  /// `mode` is for dlopen. A message about a failure begins with `purpose` and ends with `advice`.
  constexpr shared_library(const char* file, int mode, const char* purpose,
                           const char* advice) noexcept
      : file_{file}, mode_{mode}, purpose_{purpose}, advice_{advice} {}

  [[nodiscard]] bool is_loaded() const noexcept { return handle() != nullptr; }
  /// Loads the library unless it is loaded, and throws if that fails.
  void load();
  /// Uses a copy that the program has loaded, for which dlopen has given this handle.
  void adopt(void* handle) noexcept { handle_.store(handle, std::memory_order_relaxed); }
  /// Loads the library and gives the address of a symbol. It throws if either is missing.
  void* find(const char* symbol);

 private:
  // Relaxed accesses suffice, since the dynamic linker's lock orders what a handle points to.
  [[nodiscard]] void* handle() const noexcept { return handle_.load(std::memory_order_relaxed); }

  const char* file_;
  int mode_;
  const char* purpose_;
  const char* advice_;
  std::atomic<void*> handle_ = nullptr;
};

}  // namespace mpixx::detail
