// Compiles a function for wider vectors too, and picks the version that this processor can run.
#pragma once

namespace mpixx::detail {

#ifdef __x86_64__
template <auto Function, class... Arguments>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(Arguments... arguments) noexcept {
  Function(arguments...);
}
#endif

template <auto Function>
auto best_version() noexcept -> decltype(Function) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2<Function>;
#endif
  return Function;
}

}  // namespace mpixx::detail
