// Lets a thread that shares a core with a computing one run as soon as it wakes.
#pragma once

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace mpixx::detail {

/// Since Linux 6.12 a thread that asks for a short time slice preempts others as soon as it wakes;
/// older kernels do so unasked.
inline void ask_for_short_time_slice() noexcept {
  struct {  // The layout that sched_setattr(2) gives; glibc declares it only from 2.41 on.
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{};
  if (::syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime = 100'000;  // In nanoseconds.
  if (attributes.policy == SCHED_OTHER) ::syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace mpixx::detail
