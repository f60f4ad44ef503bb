// A rank's side of `mpiexec --profile`. The launcher's side is in launch/reports/profile.cpp.
#pragma once

#include <chrono>
#include <cstdint>

namespace mpixx::detail {

class job;

void begin_profile();
/// Records a call of this thread that ends now.
void record_call(const char* name, std::chrono::steady_clock::time_point began,
                 std::uint64_t bytes);
void send_recorded_calls(job& processes);

}  // namespace mpixx::detail
