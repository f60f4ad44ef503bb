// Lists the rendezvous requests that matched probes hold.
#include "mpixx/core/engine/protocol/probed_messages.hpp"

#include <map>
#include <mutex>
#include <utility>

#include "mpixx/core/engine/protocol/checked_send.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"

namespace mpixx::detail {
namespace {

/// All lanes share the list.
constinit std::mutex guard;

auto& probed() {
  static auto* const never_destroyed =
      new std::map<std::pair<const peer*, std::uint64_t>, unexpected_message*>;
  return *never_destroyed;
}

}  // namespace

void take_for_probe(unexpected_message& message) {
  checked_send::acknowledge(message);
  message.from.engine.unexpected.remove(message);
  if (!message.is_rendezvous()) return;
  const std::scoped_lock held{guard};
  probed()[{&message.from, message.sender}] = &message;
}

unexpected_message* withdraw_probed(const peer& from, std::uint64_t token) {
  const std::scoped_lock held{guard};
  const auto found = probed().extract({&from, token});
  return found ? found.mapped() : nullptr;
}

// The token of a send that was withdrawn may name a later one by now.
bool claim_probed(const unexpected_message& message) {
  if (!message.is_rendezvous()) return true;
  const std::scoped_lock held{guard};
  const auto found = probed().find({&message.from, message.sender});
  if (found == probed().end() || found->second != &message) return false;
  probed().erase(found);
  return true;
}

}  // namespace mpixx::detail
