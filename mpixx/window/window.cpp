// How the native API's windows and epochs end.
#include "mpixx/window/window.hpp"

#include <limits>

#include "mpixx/base/fail.hpp"
#include "mpixx/window/completion.hpp"

namespace mpixx::detail {
namespace {

class window_owner {
 public:
  explicit window_owner(std::shared_ptr<window_state> owned) noexcept : window{std::move(owned)} {}
  window_owner(const window_owner&) = delete;
  window_owner& operator=(const window_owner&) = delete;

  ~window_owner() {
    lane& home = window->comm->home;
    if (std::uncaught_exceptions() > exceptions_at_start_) {
      const held_lane held{home};
      window->own().size = 0;
      window->regions = {};
      home.wait_until([&] { return window->accesses_being_served == 0; });
      return;
    }
    try {
      finish_abandoned_post(*window);
      close_window(*window);
    } catch (const std::exception& problem) {
      home.end_job(problem);
    }
  }

  std::shared_ptr<window_state> window;

 private:
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace

std::shared_ptr<window_state> make_owned_window(comm_state& comm, window_flavor flavor, void* base,
                                                std::size_t count, std::size_t element_size) {
  if (count > std::numeric_limits<std::int64_t>::max() / element_size) {
    fail(errc::size, "a window cannot have {} elements of {} bytes", count, element_size);
  }
  const window_part mine{
      .base = static_cast<std::byte*>(base),
      .size = static_cast<std::int64_t>(count * element_size),
      .unit = flavor == window_flavor::dynamic ? 1 : static_cast<std::int64_t>(element_size)};
  const auto owner = std::make_shared<window_owner>(make_window(comm, flavor, mine, {}));
  return {owner, owner->window.get()};
}

void finish_abandoned_post(window_state& window) {
  if (std::exchange(window.post_abandoned, false)) wait_exposure(window);
}

void open_epoch::refuse_closed() { fail(errc::rma_sync, "this epoch has been closed"); }

void open_epoch::close() {
  if (window_ == nullptr) return;
  const std::shared_ptr<window_state> closing = std::move(window_);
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
    const held_lane held{window_->comm->home};
    complete_all_accesses(*window_, flush_kind::remote);
    window_->fence_used = false;
    window_->fence_open = false;
    window_->refusal.clear();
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
