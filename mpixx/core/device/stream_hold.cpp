// Counts the holds, and keeps what must wait for them to end.
#include "mpixx/core/device/stream_hold.hpp"

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

namespace mpixx::detail {
namespace {

/// The mutex keeps a hold from beginning while an action runs.
constinit std::mutex mutex;
constinit std::atomic<int> holds = 0;

/// The list is never destroyed, as the helper thread may outlive `main`.
auto& postponed() {
  static auto* const actions = new std::vector<std::function<void()>>;
  return *actions;
}

}  // namespace

stream_hold::stream_hold() {
  const std::scoped_lock held{mutex};
  ++holds;
}

stream_hold::~stream_hold() { --holds; }

bool stream_hold::any() noexcept { return holds != 0; }

std::shared_ptr<const void> stream_hold::mark_of_provider() {
  static const auto& mark = *new std::shared_ptr<const void>{std::make_shared<char>()};
  return mark;
}

void stream_hold::once_none(std::function<void()> action) noexcept {
  const std::scoped_lock held{mutex};
  postponed().push_back(std::move(action));
  if (any()) return;
  for (const auto& each : std::exchange(postponed(), {})) each();
}

}  // namespace mpixx::detail
