// Compiles a function for wider vectors too, and picks the version that this processor can run.
#pragma once

namespace mpixx::detail {

#ifdef __x86_64__
template <auto Function, class... Arguments>
[[gnu::target("avx2"), gnu::flatten]] void with_avx2(Arguments... arguments) noexcept {
  Function(arguments...);
}

template <auto Function, class... Arguments>
[[gnu::target("avx512f,avx512bw,avx512dq,avx512vl,prefer-vector-width=512"), gnu::flatten]] void
with_avx512(Arguments... arguments) noexcept {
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

/// Also considers AVX-512. That has fused multiply-add, which rounds differently, so the function
/// must not both multiply and add floating-point numbers.
template <auto Function>
auto widest_version() noexcept -> decltype(Function) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return with_avx512<Function>;
  }
#endif
  return best_version<Function>();
}

}  // namespace mpixx::detail
