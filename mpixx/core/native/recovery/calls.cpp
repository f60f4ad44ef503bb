// The members of communicators, windows and sessions that mitigate failures.
#include "mpixx/comm/communicator.hpp"
#include "mpixx/comm/session.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/comm/runtime.hpp"
#include "mpixx/core/fault/recovery.hpp"
#include "mpixx/core/rma/window_state.hpp"
#include "mpixx/window/window.hpp"

namespace mpixx {

using detail::observed_call;

namespace {

/// Keeps an agreement's flags for as long as it may write to them.
struct held_flags final : detail::held_buffers {
  explicit held_flags(std::shared_ptr<int> flags) noexcept : flags{std::move(flags)} {}
  void reload() override {}
  void finish(const status& /*outcome*/) override {}

  std::shared_ptr<int> flags;
};

}  // namespace

void communicator::revoke() const {
  const observed_call seen{"revoke"};
  detail::revoke(state());
}

bool communicator::is_revoked() const { return detail::is_revoked(state()); }

group communicator::failed_group() const { return detail::failed_members(state()); }

int communicator::acknowledge_failures(int count) const {
  return detail::acknowledge_failures(state(), count);
}

int communicator::agree(int flags) const {
  const observed_call seen{"agree"};
  detail::start_agreement(state(), flags).wait();
  return flags;
}

pending<int> communicator::start_agree(int flags) const {
  const observed_call seen{"start_agree"};
  const auto result = std::make_shared<int>(flags);
  auto keeper = std::make_unique<held_flags>(result);
  return {detail::hold(std::move(keeper), detail::start_agreement(state(), *result), true), result};
}

communicator communicator::shrink() const {
  const observed_call seen{"shrink"};
  return communicator{detail::shrink(state())};
}

pending<communicator> communicator::start_shrink() const {
  const observed_call seen{"start_shrink"};
  auto [made, completion] = detail::start_shrink(state());
  return {detail::hold_self_contained(std::move(completion)),
          std::make_shared<communicator>(std::move(made))};
}

communicator detail::own_communicator(const window_state& window) {
  return communicator{window.comm};
}

bool session::survives_failures() const { return runtime_.processes().survives(); }

}  // namespace mpixx
