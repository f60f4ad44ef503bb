// Observes the start and the end of every MPI call, for the profile and for ThreadSanitizer.
#pragma once

namespace mpixx::detail {

class job;

/// Sets `call_observer::current` if there is a profile or a sanitizer.
void begin_observing();
/// Sends this rank's profile to the launcher, at the end of MPI.
void send_profile(job& processes);

}  // namespace mpixx::detail
