// Makes, describes and frees windows. These take the lane themselves.
#pragma once

#include <cstdint>
#include <memory>

#include "mpixx/comm/detail/comm_state.hpp"
#include "mpixx/window/detail/kinds.hpp"

namespace mpixx::detail {

/// One rank's part of a window.
struct window_part {
  std::byte* base = nullptr;
  std::int64_t size = 0;
  std::int64_t unit = 1;
};

/// Collective. `mine.base` counts only for `window_flavor::create`.
std::shared_ptr<window_state> make_window(comm_state& comm, window_flavor flavor, window_part mine,
                                          const info& hints);
/// Refuses a window that cannot be closed yet.
void check_no_epoch(const window_state& window);
/// Collective. Nobody touches the window afterwards, and its memory goes with the last reference.
void close_window(window_state& window);

void attach(window_state& window, const void* base, std::int64_t size);
void detach(window_state& window, const void* base);

/// MPI_Win_shared_query. A part that is not mapped here has no size. `proc_null` asks for the first
/// part that is not empty.
window_part query_part(window_state& window, int rank);

/// Takes the values of those hints that a window knows and that can change.
void set_hints(window_state& window, const info& hints);

}  // namespace mpixx::detail
