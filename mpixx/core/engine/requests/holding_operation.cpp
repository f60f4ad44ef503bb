// Forwards between a holding operation and the one inside it.
#include "mpixx/comm/detail/holding_operation.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/engine/lane.hpp"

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

request holding_operation::hold_self_contained(request inner) {
  class empty_holder final : public holding_operation {
    void reload() override {}
    void finish() override {}
  };
  auto holder = std::make_unique<empty_holder>();
  holder->self_contained = true;
  return hold(std::move(holder), std::move(inner));
}

bool holding_operation::is_self_contained(const request& pending) noexcept {
  const auto* const holder = dynamic_cast<const holding_operation*>(pending.state());
  return holder != nullptr && holder->self_contained;
}

std::chrono::steady_clock::time_point holding_operation::abandonment_deadline() {
  const std::size_t seconds = setting{"MPIXX_ABANDON_SECONDS"}.number();
  return std::chrono::steady_clock::now() +
         std::chrono::seconds{std::min<std::size_t>(seconds, INT32_MAX)};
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
