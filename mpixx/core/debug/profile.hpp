// A rank's side of `mpiexec --profile`; launch/reports/profile.cpp has the other.
#pragma once

#include <chrono>
#include <cstdint>

namespace mpixx::detail {

class job;

void begin_profile();
/// Of this thread. The call ends now.
void record_call(const char* name, std::chrono::steady_clock::time_point began,
                 std::uint64_t bytes);
void send_recorded_calls(job& processes);

}  // namespace mpixx::detail
