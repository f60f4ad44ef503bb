// Keeps what a provider leaks out of the report of a program's LeakSanitizer.
#pragma once

// These are null in a program that is built without LeakSanitizer.
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();

namespace mpixx::detail {

/// Makes a call that drives connections. tcp leaks 8 bytes there when two peers connect to each
/// other at once.
template <class Function, class... Arguments>
auto call_provider(Function function, Arguments... arguments) noexcept {
  if (__lsan_disable != nullptr) __lsan_disable();
  const auto result = function(arguments...);
  if (__lsan_enable != nullptr) __lsan_enable();
  return result;
}

}  // namespace mpixx::detail
