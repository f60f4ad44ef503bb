// Makes, describes and frees windows. These take the lane themselves.
#pragma once

#include <cstdint>
#include <memory>

#include "mpixx/comm/detail/queries.hpp"
#include "mpixx/info.hpp"
#include "mpixx/window/kinds.hpp"

namespace mpixx::detail {

/// One rank's part of a window.
struct window_part {
  std::byte* base = nullptr;
  std::int64_t size = 0;
  std::int64_t unit = 1;
};

/// Collectively makes a window. `mine.base` counts only for `window_flavor::create`.
std::shared_ptr<window_state> make_window(comm_state& comm, window_flavor flavor, window_part mine,
                                          const info& hints);
/// Refuses a window that cannot be closed yet.
void check_no_epoch(const window_state& window);
/// Collectively closes a window. Nobody touches it afterwards, and its memory goes with the last
/// reference.
void close_window(window_state& window);

void attach(window_state& window, const void* base, std::int64_t size);
void detach(window_state& window, const void* base);

/// Does MPI_Win_shared_query. A part that is not mapped here has no size. `proc_null` asks for the
/// first part that is not empty.
window_part query_part(window_state& window, int rank);

/// Takes the values of those hints that a window knows and that can change.
void set_hints(window_state& window, const info& hints);

/// A window that closes, collectively, with its last reference. If an exception destroys that, the
/// window refuses further accesses and waits for nobody.
std::shared_ptr<window_state> make_owned_window(comm_state& comm, window_flavor flavor, void* base,
                                                std::size_t count, std::size_t element_size);

int rank_in(const window_state& window) noexcept;
/// Refuses further accesses, and waits only for those that are being served.
void abandon_window(window_state& window);
/// Refuses a window whose displacements do not count elements of this size.
void check_units(const window_state& window, std::size_t element_size);

/// Waits for the origins of an exposure epoch that an exception left, if there is one.
void finish_abandoned_post(window_state& window);

}  // namespace mpixx::detail
