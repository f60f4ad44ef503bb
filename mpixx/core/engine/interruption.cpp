// Gives up lost peers, and asks pending transfers for their obstacles.
#include "mpixx/core/engine/interruption.hpp"

#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/engine/protocol/checked_send.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/engine/protocol/self_owned.hpp"
#include "mpixx/core/engine/protocol/send.hpp"
#include "mpixx/core/shm/shared_memory.hpp"
#include "mpixx/error.hpp"

namespace mpixx::detail {
namespace {

/// A lost peer's whole messages can still be received, up to its first that cannot. A later one
/// in that context would pass for that one.
void drop_incomplete_messages(lane& engine) {
  std::set<std::pair<const peer*, std::uint32_t>> cut_short;
  for (unexpected_message* each = engine.unexpected.oldest(); each != nullptr;) {
    unexpected_message& message = *std::exchange(each, each->newer);
    if (!message.from.is_lost) continue;
    const std::pair<const peer*, std::uint32_t> stream{&message.from, message.key.context()};
    if (!message.is_whole()) cut_short.insert(stream);
    if (!cut_short.contains(stream)) continue;
    engine.unexpected.remove(message);
    message.destroy();
  }
}

void give_up_failed_peers(lane& engine) {
  bool any = false;
  // NOLINTNEXTLINE(modernize-loop-convert): giving one up may poll, and so add another.
  for (std::size_t each = 0; each < engine.peers.all().size(); ++each) {
    peer& other = *engine.peers.all()[each];
    if (!engine.faults->has_failed(other.path.other()) || !engine.peers.lose(other)) continue;
    other.give_up();
    other.sends.for_each([](send_operation& send) { send.end_as_lost(); });
    other.receives.for_each([](receive_operation& receive) { receive.cut_off(); });
    any = true;
  }
  if (any) drop_incomplete_messages(engine);
}

}  // namespace

constinit std::atomic<bool> has_seen_fault = false;
constinit void (*revoke_context)(std::uint32_t context) = nullptr;

std::exception_ptr fault_judge::obstacle_to_match(const envelope& pattern, bool has_come) noexcept {
  return has_come ? obstacle_to_use(pattern.context()) : obstacle_to_receive(pattern);
}

void throw_if_revoked(lane& main, std::uint32_t context) {
  if (!has_seen_fault.load(std::memory_order_relaxed)) return;
  const std::scoped_lock held{main};
  if (const auto obstacle = main.faults->obstacle_to_use(context)) std::rethrow_exception(obstacle);
}

// A poll takes one packet from each ring, and other peers may never fall silent.
void take_last_packets(lane& main) {
  constexpr int more_than_a_ring_holds = 1024;
  main.for_each_lane([](lane& each) { each.transports.local().is_quiet(); });
  for (int left = more_than_a_ring_holds; left != 0 && main.loop.exchange(true);) --left;
}

void interrupt_transfers(lane& engine) {
  give_up_failed_peers(engine);
  std::vector<receive_operation*> posted;
  engine.posted.for_each([&](receive_operation& each) { posted.push_back(&each); });
  for (receive_operation* each : posted) each->end_if_obstructed();
  // NOLINTNEXTLINE(modernize-loop-convert): what a send completes may add a peer.
  for (std::size_t each = 0; each < engine.peers.all().size(); ++each) {
    engine.peers.all()[each]->sends.for_each(
        [](send_operation& send) { send.withdraw_if_obstructed(); });
  }
  checked_send::end_obstructed();
}

void discard(unexpected_message& message) {
  if (message.is_rendezvous()) return;
  lane& engine = message.from.engine;
  auto taker = make_self_owned<receive_operation>([](operation&) {}, engine, message.key, buffer{});
  engine.unexpected.remove(message);
  message.label = {};
  taker.release()->start_with(message);
}

}  // namespace mpixx::detail
