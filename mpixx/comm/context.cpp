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
    value_ = ids.next;
    ids.next += 2;
  } while (value_ < first_free || !ids.owners.try_emplace(value_).second);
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
