// Forwards between a holding operation and the one inside it.
#include "mpixx/engine/holding_operation.hpp"

#include <mutex>
#include <utility>

#include "mpixx/engine/lane.hpp"

namespace mpixx::detail {

request holding_operation::hold(std::unique_ptr<holding_operation> holder, request inner) {
  if (inner.state() == &finished_send) {
    holder->finish();
    return inner;
  }
  holder->inner_.reset(inner.release());
  operation& held = *holder->inner_;
  holder->home = held.home;
  holder->context = held.context;
  holder->persistent = held.persistent;
  holder->active = held.active;
  if (held.active) {
    const std::scoped_lock locked{*held.home};
    if (held.done()) {
      holder->complete();
    } else {
      held.handler = holder.get();
    }
  }
  return request{std::move(holder)};
}

void holding_operation::start() {
  reload();
  finished_ = false;
  inner_->rearm();
  inner_->handler = this;
  inner_->start();
}

void holding_operation::completed(operation& inner) noexcept {
  inner.handler = nullptr;
  inner.complete();
  complete();
}

void holding_operation::check() {
  outcome = inner_->outcome;
  inner_->check();
  if (!std::exchange(finished_, true)) finish();
}

}  // namespace mpixx::detail
