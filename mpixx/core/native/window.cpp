// How the native API's windows and epochs end.
#include "mpixx/window/window.hpp"

#include <limits>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/native/last_copy.hpp"
#include "mpixx/core/rma/completion.hpp"

namespace mpixx::detail {
namespace {

void close_last_copy(object& state, ending how) {
  const observed_call seen{"~window"};
  auto& window = static_cast<window_state&>(state);
  if (how == ending::unwinding) return abandon_window(window);
  finish_abandoned_post(window);
  close_window(window);
}

}  // namespace

std::shared_ptr<window_state> make_owned_window(comm_state& comm, window_flavor flavor, void* base,
                                                std::size_t count, std::size_t element_size) {
  if (count > std::numeric_limits<std::int64_t>::max() / element_size) {
    fail(errc::size, "a window cannot have {} elements of {} bytes", count, element_size);
  }
  const observed_call seen{"window"};
  const window_part mine{
      .base = static_cast<std::byte*>(base),
      .size = static_cast<std::int64_t>(count * element_size),
      .unit = flavor == window_flavor::dynamic ? 1 : static_cast<std::int64_t>(element_size)};
  return last_copy::share(make_window(comm, flavor, mine, {}), close_last_copy);
}

int rank_in(const window_state& window) noexcept { return window.comm->rank; }

void check_units(const window_state& window, std::size_t element_size) {
  if (window.flavor == window_flavor::dynamic) return;
  for (const target_state& target : window.targets) {
    if (target.size == 0 || std::cmp_equal(target.unit, element_size)) continue;
    fail(errc::disp,
         "rank {} of the window has a displacement unit of {} bytes, but an element has {}\n"
         "  make the window with that unit, or take it as a window of elements of that size",
         &target - window.targets.data(), target.unit, element_size);
  }
}

void finish_abandoned_post(window_state& window) {
  if (std::exchange(window.post_abandoned, false)) despite_failures([&] { wait_exposure(window); });
}

open_epoch::open_epoch(std::shared_ptr<window_state> window, kind opened, int rank) noexcept
    : window_{std::move(window)},
      kind_{opened},
      is_dynamic_{window_->flavor == window_flavor::dynamic},
      rank_{rank} {}

void open_epoch::refuse_closed() { fail(errc::rma_sync, "this epoch has been closed"); }

void open_epoch::close() {
  if (window_ == nullptr) return;
  const std::shared_ptr<window_state> closing = std::move(window_);
  const observed_call seen{"epoch::close"};
  switch (kind_) {
    case kind::lock:
      return unlock(*closing, rank_);
    case kind::lock_all:
      return unlock_all(*closing);
    case kind::fence:
      return fence(*closing, assertion::no_succeed);
    case kind::start:
      return complete(*closing);
    case kind::post:
      return wait_exposure(*closing);
  }
}

open_epoch::~open_epoch() noexcept(false) {
  if (window_ == nullptr) return;
  if (std::uncaught_exceptions() <= exceptions_at_start_) {
    close();
  } else if (kind_ == kind::fence) {
    const held_lane held{window_->comm->engine};
    complete_all_accesses(*window_, flush_kind::remote);
    window_->fence_used = false;
    window_->fence_open = false;
    window_->remote_error.clear();
  } else if (kind_ == kind::post) {
    window_->post_abandoned = true;
  } else {
    try {
      close();
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): the first one matters.
    }
  }
}

}  // namespace mpixx::detail
