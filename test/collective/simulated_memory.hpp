// The shared memory of simulated ranks, whose accesses go to a cost model.
#pragma once

#include <algorithm>
#include <array>
#include <coroutine>
#include <cstdlib>
#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "mpixx/core/collective/shared/shared_rounds.hpp"
#include "test/collective/cost_model.hpp"

namespace mpixx::test {

/// One rank's memory. A suspended rank goes on only when it is woken, as a sleeping one would.
class simulated_memory final : public detail::collective::shared_rounds {
 public:
  using all_ranks = std::deque<simulated_memory>;

  simulated_memory(all_ranks& all, cost_model& model) : all_{all}, model_{model} {}

  using shared_rounds::join;

  bool take_areas() noexcept override {
    if (!areas_) areas_.reset(static_cast<std::byte*>(std::aligned_alloc(64, bytes_of_areas)));
    return areas_ != nullptr;
  }
  std::byte* reach(int owner, std::size_t offset, std::size_t bytes, access use) override {
    std::byte* const address = all_[owner].areas_.get() + offset;
    use == access::read ? model_.read(rank, address, bytes)
                        : model_.write(rank, address, bytes, round_);
    return address;
  }

  [[nodiscard]] bool is_suspended() const noexcept { return static_cast<bool>(suspended_); }
  void resume_if_complete() {
    if (complete_round()) std::exchange(suspended_, {}).resume();
  }

  std::function<void()> on_wake;

 private:
  header_pair& headers_of(int owner, direction way) override {
    return all_[owner].headers_[static_cast<std::size_t>(way)];
  }

  std::uint32_t mark_of(int owner) noexcept override { return 4 * owner; }

  /// Charges for reading the headers of `others` and then posting one, if they have all come.
  bool charge(std::span<const neighbor> others, const header_pair& own) {
    if (!std::ranges::all_of(others, [this](const neighbor& each) { return has_posted(each); })) {
      return false;
    }
    for (const neighbor& each : others) model_.read(rank, &header_of(each), 1);
    model_.write(rank, &own[round_ % 2], 1, round_);
    return true;
  }
  bool complete_round() override {
    if (charged_round_ != round_ && charge(below_, *up_)) charged_round_ = round_;
    if (charged_round_ == round_) charge(above_, *down_);
    return advance();
  }
  void resume_after_round(std::coroutine_handle<> rest) override { suspended_ = rest; }
  void wake(std::span<const neighbor> readers) noexcept override {
    for (const neighbor& each : readers) {
      if (all_[each.rank].is_suspended()) all_[each.rank].on_wake();
    }
  }

  all_ranks& all_;
  cost_model& model_;
  std::uint32_t charged_round_ = 0;
  std::coroutine_handle<> suspended_;
  std::unique_ptr<std::byte, void (*)(void*)> areas_{nullptr, std::free};
  std::array<header_pair, 2> headers_{};
};

}  // namespace mpixx::test
