// Runs the collectives of an access.
#include "mpixx/core/io/collective/access_driver.hpp"

#include <memory>

#include "mpixx/core/collective/engine_comm.hpp"

namespace mpixx::detail {

struct access_driver::completion_of {
  [[nodiscard]] bool await_ready() const noexcept { return awaited.done(); }
  void await_suspend(std::coroutine_handle<> rest) const noexcept {
    driver.rest_ = rest;
    awaited.handler = &driver;
  }
  void await_resume() const { awaited.check(); }

  access_driver& driver;
  operation& awaited;
};

collective::coroutine access_driver::exchange(comm_state& comm, collective::description what) {
  if (owner_ == nullptr) {
    collective::start(comm, std::move(what)).wait();
    co_return;
  }
  co_await move_to{{}, *this, place::lane};
  const std::unique_ptr<operation> started{
      collective::start_with_lane_held(comm, std::move(what)).release()};
  co_await completion_of{*this, *started};
}

void access_driver::completed(operation& finished) noexcept {
  finished.engine->tasks.schedule(*owner_);
}

}  // namespace mpixx::detail
