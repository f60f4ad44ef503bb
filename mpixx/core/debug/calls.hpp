// What MPIXX_CHECK and MPIXX_PROFILE are told of the calls of the C and Fortran interfaces.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/comm/detail/operation.hpp"
#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/debug/fortran_caller.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx::detail {

class job;

/// Reads the settings first, since the helper thread may handle packets as soon as there is a lane.
lane* make_inspected_lane(job& processes, bool together);
/// Ends the job for what a check has found, whatever the error handlers are.
[[noreturn]] void end_with_finding(const std::string& finding) noexcept;
/// The same, with the name and the place of the call that this thread is in.
[[noreturn]] void fail_check(const std::string& finding) noexcept;

/// What a call does with a buffer, as far as the checks may rely on it.
enum class buffer_use : std::uint8_t { unknown, read, written };

/// Lasts as long as a call.
struct inspected_call : observed_call {
  inspected_call(const char* name, const void* return_address) noexcept
      : observed_call{name},
        name{name},
        caller{fortran_caller::address != nullptr ? fortran_caller::address : return_address},
        outer{std::exchange(innermost, this)} {}
  inspected_call(const inspected_call&) = delete;
  inspected_call& operator=(const inspected_call&) = delete;
  ~inspected_call() { innermost = outer; }

  /// The innermost of this thread, or null.
  static inspected_call* current() noexcept { return innermost; }

  /// `bytes` becomes the size of the first buffer that has any.
  void note(const buffer& data, buffer_use use) noexcept;
  void note(const blocks& data, buffer_use use) noexcept;

  const char* name;
  const void* caller;  ///< A return address.
  inspected_call* outer;
  bool entered = false;  ///< Whether the entry point has been called again.
  buffer read;
  buffer written;
  const operation* request = nullptr;  ///< That the call has made.

 private:
  [[gnu::tls_model("initial-exec")]] static constinit thread_local inspected_call* innermost;
};

// pending_requests.cpp has these, for the checks alone. The lane is not held.

/// The current call has made this.
void note_request(const operation* made) noexcept;
/// After a call that has succeeded.
void check_buffers(const inspected_call& call);
void note_start(const operation& persistent);
/// The program has learnt that the operation is complete.
void note_completion(const operation& finished);
void note_free(const operation& freed);
/// The program's request is now `outer`, and the buffers of `inner` were copies of the binding's.
void note_staging(const operation& inner, const operation& outer);
void check_no_request_is_pending();

// observer.cpp has these.

/// Sets `call_observer::current`, if there is a need.
void begin_observing();
void send_profile(job& processes);

/// Changes when any of the data does, but for a tiny chance.
std::uint64_t checksum_of(const buffer& data);

/// When the last messages have arrived. The lane is not held.
void check_nothing_is_left(lane& home);

}  // namespace mpixx::detail
