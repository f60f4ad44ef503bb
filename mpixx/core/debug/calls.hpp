// Tracks the calls of the C and Fortran interfaces, for MPIXX_CHECK and MPIXX_PROFILE.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/debug/fortran_caller.hpp"
#include "mpixx/core/engine/operation.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx::detail {

class job;

/// Makes the main lane after reading the settings, since its helper may handle packets at once.
lane* make_inspected_lane(job& processes, bool together);

/// What a call does with a buffer, as far as the checks may rely on it.
enum class buffer_use : std::uint8_t { unknown, read, written };

/// The record of a call, which lives on the stack for as long as the call lasts.
struct inspected_call : observed_call {
  inspected_call(const char* name, const void* return_address) noexcept
      : observed_call{name},
        name{name},
        caller{fortran_caller::address != nullptr ? fortran_caller::address : return_address},
        outer{std::exchange(innermost, this)} {}
  inspected_call(const inspected_call&) = delete;
  inspected_call& operator=(const inspected_call&) = delete;
  ~inspected_call() { innermost = outer; }

  /// This thread's innermost call, or null.
  static inspected_call* current() noexcept { return innermost; }

  /// Records a buffer argument. `bytes` becomes the size of the first one that is not empty.
  void note(const buffer& data, buffer_use use) noexcept;
  void note(const blocks& data, buffer_use use) noexcept;

  const char* name;
  const void* caller;  ///< The return address in the program.
  inspected_call* outer;
  bool entered = false;  ///< Whether the entry point has been called again.
  buffer read;
  buffer written;
  const operation* request = nullptr;  ///< The request that the call has made, if any.

 private:
  [[gnu::tls_model("initial-exec")]] static constinit thread_local inspected_call* innermost;
};

/// Checks, after the last barrier, that no message is unreceived. It takes the lane itself.
void check_nothing_is_left(lane& engine);

}  // namespace mpixx::detail
