// Runs the stages of a collective as deferred tasks, since each starts operations of its own.
#include "mpixx/comm/detail/staged.hpp"

#include <exception>
#include <mutex>

#include "mpixx/algorithms/detail/one_group.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {
namespace {

class staged_operation final : public operation, public task, completion_handler {
 public:
  staged_operation(comm_state& comm, std::function<request*()> next)
      : operation{&comm.engine, comm.context.value()}, next_{std::move(next)} {}

  void run() override {
    try {
      while (const request* const awaited = next_()) {
        if (awaited->active() && tell_when_done(*awaited->state(), *this)) return;
      }
    } catch (...) {
      failure_ = std::current_exception();
    }
    next_ = nullptr;
    const std::scoped_lock held{*engine};
    complete();
  }

  void check() override {
    if (failure_) std::rethrow_exception(failure_);
  }
  [[nodiscard]] bool is_collective() const noexcept override { return true; }

 private:
  void completed(operation& awaited) noexcept override {
    awaited.handler = nullptr;
    awaited.complete();
    engine->tasks.defer(*this);
  }

  std::function<request*()> next_;
  std::exception_ptr failure_;
};

/// The program cannot revoke a duplicate that it never sees. So that one stops working when
/// collectives on its parent do.
void tie_to(comm_state& parent, comm_state& duplicate) {
  const std::scoped_lock held{parent.engine};
  for (comm_state* each : {&duplicate, duplicate.local_half.get()}) {
    if (each == nullptr) continue;
    each->revoked_with = keeper_of(parent);
    each->carries_collective = true;
  }
  // The tie covers only the faults that become known from now on.
  if (fault_judge* const faults = parent.engine.faults) {
    const std::exception_ptr obstacle = faults->obstacle_to_start(parent, parent.context.value());
    if (obstacle) std::rethrow_exception(obstacle);
  }
}

}  // namespace

request hold_self_contained(request inner) { return hold(nullptr, std::move(inner), true); }

request start_stages(comm_state& comm, std::function<request*()> next, bool self_contained) {
  auto stages = std::make_unique<staged_operation>(comm, std::move(next));
  stages->run();
  request started{std::move(stages)};
  return self_contained ? hold_self_contained(std::move(started)) : std::move(started);
}

pending<std::shared_ptr<comm_state>> duplicate_for_stage(comm_state& comm) {
  const observed_call seen{"start_duplicate"};
  auto [made, completion] = start_duplicate(comm);
  tie_to(comm, *made);
  return {std::move(completion), std::make_shared<std::shared_ptr<comm_state>>(std::move(made))};
}

communicator private_duplicate(const communicator& comm) {
  communicator made = comm.duplicate();
  tie_to(comm.state(), made.state());
  return made;
}

}  // namespace mpixx::detail
