// The process's table of context ids in use.
#include "mpixx/core/comm/context.hpp"

#include <mutex>
#include <unordered_map>

#include "mpixx/core/comm/comm_state.hpp"
#include "mpixx/core/comm/id_cycle.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"

namespace mpixx::detail {
namespace {

struct context_table {
  std::mutex taking;  ///< Guards `cycle`. It comes before the lane, and `mutex` comes after.
  id_cycle cycle{1U << 28, 1U << 20};  ///< It gives out ids divided by `first_free`.
  std::mutex mutex;
  std::unordered_map<std::uint32_t, std::weak_ptr<comm_state>> owners;
  std::size_t side_lanes = 0;
};

/// The table is never destroyed, because static destructors may free communicators.
context_table& table() {
  static auto* const instance = new context_table;
  return *instance;
}

/// A receive, or a message that nobody receives, can outlast its communicator. Owners are searched
/// first, since only they can post a receive.
id_cycle::id_set find_used_ids() {
  id_cycle::id_set used;
  const auto note = [&](std::uint32_t id) { used.insert(id / context_id::first_free); };
  std::unique_lock owners_held{table().mutex};
  for (const auto& [id, owner] : table().owners) note(id);
  owners_held.unlock();
  const std::scoped_lock held{*lane::current};
  lane::current->for_each_lane([&](const lane& one) {
    one.posted.for_each([&](const receive_operation& each) { note(each.key.context()); });
    for (const auto* each = one.unexpected.oldest(); each != nullptr; each = each->newer) {
      note(each->key.context());
    }
  });
  return used;
}

}  // namespace

context_id::context_id() {
  context_table& ids = table();
  const std::scoped_lock taking{ids.taking};
  const std::uint32_t number = ids.cycle.take(find_used_ids);
  const std::scoped_lock held{ids.mutex};
  value_ = number * first_free + 2 * (ids.side_lanes == 0 ? 0 : 1 + number % ids.side_lanes);
  ids.owners.try_emplace(value_);
}

bool context_id::is_taken(std::uint32_t id) {
  const std::scoped_lock held{table().mutex};
  return table().owners.contains(id);
}

void context_id::propose_side_lanes(std::size_t count) {
  const std::scoped_lock held{table().mutex};
  table().side_lanes = count;
}

context_id::~context_id() {
  if (value_ < first_free) return;
  const std::scoped_lock held{table().mutex};
  table().owners.erase(value_);
}

void context_id::assign(std::weak_ptr<comm_state> owner) const {
  const std::scoped_lock held{table().mutex};
  table().owners[value_] = std::move(owner);
}

std::shared_ptr<comm_state> communicator_of(std::uint32_t context) {
  const std::scoped_lock held{table().mutex};
  const auto found = table().owners.find(context & ~1U);
  return found != table().owners.end() ? found->second.lock() : nullptr;
}

}  // namespace mpixx::detail
