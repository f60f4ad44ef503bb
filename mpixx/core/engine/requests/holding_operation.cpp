// Forwards between a holding operation and the one inside it.
#include "mpixx/core/engine/holding_operation.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/engine/lane.hpp"

namespace mpixx::detail {
namespace {

class holding_operation final : public operation, public completion_handler {
 public:
  holding_operation(std::unique_ptr<held_buffers> buffers, operation* inner,
                    bool self_contained) noexcept
      : operation{inner->engine, inner->context},
        self_contained{self_contained},
        buffers_{std::move(buffers)},
        inner_{inner} {
    persistent = inner->persistent;
    may_stall = inner->may_stall;
    active = inner->active;
  }

  void start() override {
    if (buffers_) buffers_->reload();
    finished_ = false;
    inner_->rearm();
    inner_->handler = this;
    inner_->start();
  }
  void check() override {
    outcome = inner_->outcome;
    inner_->check();
    if (!std::exchange(finished_, true) && buffers_) buffers_->finish(outcome);
  }
  void cancel() override { inner_->cancel(); }
  void explain(wait_account& account) const override { inner_->explain(account); }
  [[nodiscard]] std::exception_ptr stall() const noexcept override { return inner_->stall(); }
  [[nodiscard]] bool only_receives() const noexcept override { return inner_->only_receives(); }
  [[nodiscard]] bool is_collective() const noexcept override { return inner_->is_collective(); }

  const bool self_contained;

 private:
  void completed(operation& inner) noexcept override {
    inner.handler = nullptr;
    inner.complete();
    complete();
  }

  bool finished_ = false;
  std::unique_ptr<held_buffers> buffers_;
  std::unique_ptr<operation> inner_;
};

}  // namespace

void* library_allocated::operator new(std::size_t bytes) { return recycled::operator new(bytes); }

void library_allocated::operator delete(void* memory, std::size_t bytes) noexcept {
  recycled::operator delete(memory, bytes);
}

request hold(std::unique_ptr<held_buffers> buffers, request inner, bool self_contained) {
  operation& held = *inner.state();
  if (&held == &finished_send) {
    if (buffers) buffers->finish({});
    return inner;
  }
  std::unique_ptr<holding_operation> holder{
      new holding_operation{std::move(buffers), inner.release(), self_contained}};
  if (held.active) {
    const std::scoped_lock locked{*held.engine};
    if (held.done()) {
      holder->complete();
    } else {
      held.handler = holder.get();
    }
  }
  return request{std::move(holder)};
}

bool is_self_contained(const request& pending) noexcept {
  const auto* const holder = dynamic_cast<const holding_operation*>(pending.state());
  return holder != nullptr && holder->self_contained;
}

std::chrono::steady_clock::time_point abandonment_deadline() {
  const std::size_t seconds = setting{"MPIXX_ABANDON_SECONDS"}.number();
  return std::chrono::steady_clock::now() +
         std::chrono::seconds{std::min<std::size_t>(seconds, INT32_MAX)};
}

}  // namespace mpixx::detail
