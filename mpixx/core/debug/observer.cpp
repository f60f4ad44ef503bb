// Times each thread's outermost call for the profile, and explains it to ThreadSanitizer.
#include "mpixx/core/debug/observer.hpp"

#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/base/system/sanitizer.hpp"
#include "mpixx/core/debug/profile.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx::detail {
namespace {

using clock = std::chrono::steady_clock;

/// Only the outermost call is timed, so it includes the calls that its callbacks make.
struct outermost_call {
  int depth = 0;
  bool hidden = false;
  const char* name = nullptr;
  clock::time_point began{};
};

constinit thread_local outermost_call outermost;

/// Threads that share a lane do each other's work. So ThreadSanitizer is told to ignore a call's
/// reads and writes, and that the start of any earlier call happens before the end of this one.
class observer final : public call_observer {
  void begin(const char* name) noexcept override {
    if (outermost.depth++ != 0) return;
    outermost.name = name;
    outermost.hidden = has_blind_sanitizer() && lane::current->threads_allowed();
    if (outermost.hidden) {
      AnnotateHappensBefore(__FILE__, __LINE__, this);
      AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    }
    if (inspecting.profile) outermost.began = clock::now();
  }

  void end(std::size_t bytes) noexcept override {
    if (--outermost.depth != 0) return;
    if (inspecting.profile) record_call(outermost.name, outermost.began, bytes);
    if (outermost.hidden) {
      AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
      AnnotateHappensAfter(__FILE__, __LINE__, this);
    }
  }
};

constinit observer only_observer;

}  // namespace

void begin_observing() {
  if (inspecting.profile) begin_profile();
  if (inspecting.profile || has_blind_sanitizer()) call_observer::current = &only_observer;
}

void send_profile(job& processes) {
  // The call that ends MPI is still running, and has spent its time waiting for the slowest rank.
  if (outermost.depth != 0) record_call(outermost.name, outermost.began, 0);
  send_recorded_calls(processes);
}

}  // namespace mpixx::detail
