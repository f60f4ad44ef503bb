// Opens, flushes and closes a window's epochs. These take the lane themselves.
//
// A call that completes accesses throws errc::rma_range if a dynamic window's target refused one;
// the epoch is closed all the same.
#pragma once

#include "mpixx/comm/group.hpp"
#include "mpixx/window/kinds.hpp"

namespace mpixx::detail {

/// The bits of an assertion. The values are those of the standard ABI.
namespace assertion {
inline constexpr int no_check = 1024;
inline constexpr int no_precede = 2048;
inline constexpr int no_put = 4096;
inline constexpr int no_store = 8192;
inline constexpr int no_succeed = 16384;
}  // namespace assertion

void fence(window_state& window, int assertions);

void post(window_state& window, const group& origins, int assertions);
void start(window_state& window, const group& targets, int assertions);
void complete(window_state& window);
void wait_exposure(window_state& window);
bool test_exposure(window_state& window);

void lock(window_state& window, lock_type type, int rank, int assertions);
void unlock(window_state& window, int rank);
void lock_all(window_state& window, int assertions);
void unlock_all(window_state& window);

enum class flush_kind : bool {
  local,   ///< The origin's buffers are free.
  remote,  ///< The target's memory is updated too.
};
void flush(window_state& window, int rank, flush_kind wanted);
void flush_all(window_state& window, flush_kind wanted);
/// Orders this process's loads and stores with other ranks' accesses, as MPI_Win_sync does.
void synchronise_memory(window_state& window);

}  // namespace mpixx::detail
