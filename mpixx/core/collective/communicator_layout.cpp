// Builds a hierarchy from the launcher's process mapping and from this host's table of places.
#include "mpixx/core/collective/communicator_layout.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/collective/shared/host_memory.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail::collective {
namespace {

std::shared_ptr<const hierarchy> make_layout(std::span<const location> locations,
                                             std::size_t fan_in, bool oversubscribed) {
  auto made = std::make_shared<hierarchy>(locations, fan_in);
  made->oversubscribed = oversubscribed;
  return made->members.size() < locations.size() ? made : nullptr;
}

/// All communicators of a few ranks on this host share their hierarchies, so that they cost little.
std::shared_ptr<const hierarchy> flat_layout(int size, bool oversubscribed) {
  static auto* const known = new std::map<int, std::shared_ptr<const hierarchy>>;
  auto& found = (*known)[size];
  if (!found) found = make_layout(std::vector<location>(size), size, oversubscribed);
  return found;
}

/// A native session has the world at once, but a rank's place is known only when it has started.
/// The members of any other communicator have made it together.
void await_places(const comm_state& world) {
  lane& engine = world.engine;
  // No collective of a world with a rank that has never started gets far, whatever its hierarchy.
  const auto is_doomed = [&] {
    return engine.faults != nullptr && engine.faults->obstacle_to_finish(world, context_id::world);
  };
  engine.wait_until(
      [&] { return engine.transports.local().all_have_started() || is_doomed(); },
      [](wait_account& account) { account.for_event("the other ranks of its host to start"); });
}

}  // namespace

std::shared_ptr<const hierarchy> build_layout(const comm_state& comm, const thresholds& limits) {
  if (comm.is_inter() || comm.size() == 1) return nullptr;
  const transport_set& transports = comm.engine.transports;
  std::size_t here = 0;
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (comm.local.member(rank).job != comm.engine.self().job) return nullptr;
    here += transports.on_this_machine(comm.local.member(rank)) ? 1 : 0;
  }
  const bool has_one_host = std::cmp_equal(here, comm.size());
  if (has_one_host && transports.network_only()) return nullptr;
  const bool crowded = transports.oversubscribed();
  const std::size_t fan_in =
      crowded ? std::max(limits.few_crowded_ranks, limits.few_ranks) : limits.few_ranks;
  if (has_one_host && here <= fan_in) return flat_layout(comm.size(), crowded);

  // Crowded ranks do not stay in one place. In the job's last barrier, some may not have started.
  const bool has_places = here > fan_in && !crowded && comm.context.value() != context_id::closing;
  if (has_places && comm.context.value() == context_id::world) await_places(comm);
  std::vector<location> locations(comm.size());
  for (int rank = 0; rank < comm.size(); ++rank) {
    const process_id member = comm.local.member(rank);
    if (!has_one_host) locations[rank].host = transports.processes().machine_of(member.rank);
    if (has_places && transports.on_this_machine(member)) {
      locations[rank].place = host_memory::of(comm.engine).place_of(member.rank);
    }
  }
  return make_layout(locations, fan_in, crowded);
}

}  // namespace mpixx::detail::collective
