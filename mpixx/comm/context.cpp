// The process's table of context ids in use.
#include "mpixx/comm/context.hpp"

#include <mutex>
#include <unordered_map>

namespace mpixx::detail {
namespace {

struct context_table {
  std::mutex mutex;
  std::unordered_map<std::uint32_t, std::weak_ptr<comm_state>> owners;
  std::uint32_t next = context_id::first_free;
  std::size_t side_lanes = 0;
};

/// Never destroyed, because communicators may be freed by static destructors.
context_table& table() {
  static auto* const instance = new context_table;
  return *instance;
}

}  // namespace

context_id::context_id() {
  context_table& ids = table();
  const std::scoped_lock held{ids.mutex};
  do {
    const std::size_t side_lane =
        ids.side_lanes == 0 ? 0 : 1 + ids.next / first_free % ids.side_lanes;
    value_ = ids.next + 2 * side_lane;
    ids.next += first_free;
  } while (value_ < first_free || !ids.owners.try_emplace(value_).second);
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
