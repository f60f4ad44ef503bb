// Sets up a machine's shared memory, reads the inbox, and knows which rings are worth polling.
#include "mpixx/core/shm/shared_memory.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/shm/core_balance.hpp"
#include "mpixx/core/topology/cores.hpp"

namespace mpixx::detail {
namespace {

/// The start of the arena. The ranks' control blocks follow it.
struct alignas(sharing_distance) machine_state {
  core_census cores;
  std::atomic<std::size_t> started;  ///< This many ranks have filled in their control blocks.
};

machine_state& machine_in(const arena& memory) noexcept {
  return *reinterpret_cast<machine_state*>(memory.common());
}

/// With few ranks the rings share a budget. With more, the number of rings is bounded instead.
std::uint32_t ring_bytes_for(std::size_t ranks) noexcept {
  constexpr std::size_t budget = std::size_t{2} << 20;
  return static_cast<std::uint32_t>(
      std::clamp<std::size_t>(std::bit_floor(budget / ranks), 256 << 10, 1 << 20));
}

mapping map_own_inbox(lane_control& own, const arena& memory) {
  mapping cells = map_inbox(own, memory);
  prefer_own_numa_domain(cells);
  return cells;
}

/// An AMD core copies twice, even from another chiplet's cache, faster than the kernel pins pages.
bool two_copies_are_faster() noexcept {
#if defined(__x86_64__)
  return __builtin_cpu_is("amd");
#else
  return false;
#endif
}

/// Sets the sizes from which data is copied once, and not twice through a ring.
void choose_single_copy(local_setup& setup) {
  // Smaller data that was just written is still in the sender's cache, from where two pipelined
  // copies are faster than one in the kernel. Ranks that share cores cannot pipeline.
  constexpr std::size_t large = 1 << 20;
  const auto choice = setting{"MPIXX_SINGLE_COPY"}.one_of({"auto", "always", "never"});
  if (choice == "never") return;
  setup.smallest_get = setup.smallest_read = choice == "always" || setup.oversubscribed ? 1 : large;
  if (choice == "auto" && two_copies_are_faster()) {
    // Ranks that share cores take turns with a ring, and a large message would need many turns.
    setup.smallest_read = setup.oversubscribed ? large : link_limits::never;
  }
  // Valgrind would take the bytes that another process wrote here for uninitialised ones.
  const char* const preloaded = std::getenv("LD_PRELOAD");
  const bool under_valgrind =
      preloaded != nullptr && std::strstr(preloaded, "vgpreload") != nullptr;
  // On an oversubscribed machine the sender may have no core on which to copy its half.
  if (!setup.oversubscribed && !under_valgrind) setup.smallest_write = setup.smallest_read;
}

}  // namespace

shared_memory::shared_memory(job& processes, process_id self, bool together)
    : ranks_{processes.local_ranks()},
      memory_{std::make_shared<arena>(
          processes, sizeof(machine_state) + ranks_.size() * sizeof(control_block))},
      own_{control_block_of(self.rank)},
      lane_{own_.lanes[0]},
      inbox_memory_{map_own_inbox(lane_, *memory_)},
      inbox_{lane_.inbox, inbox_memory_.data()},
      links_(ranks_.size()),
      setup_{.self = self,
             .lane = 0,
             .memory = *memory_,
             .control = lane_,
             .ring_bytes = ring_bytes_for(ranks_.size())} {
  own_.identity = process_identity::prove();
  own_.first_processor = first_allowed_processor();
  // Pairs with the acquire in `all_have_started`.
  if (machine_in(*memory_).started.fetch_add(1, std::memory_order_release) + 1 == ranks_.size()) {
    for (const int rank : ranks_) control_block_of(rank).wake();
  }
  const pid_t launcher = processes.launcher_process();
  // Under Yama, this lets the launcher's other descendants read and write our memory.
  if (ranks_.size() > 1) ::prctl(PR_SET_PTRACER, launcher, 0, 0, 0);

  core_census& cores = machine_in(*memory_).cores;
  cores.add_cores_of(0);
  processes.announce_ready();
  if (together) {
    processes.enter_world();
    processes.await_all_ready();
    if (!processes.survives()) check_all_have_come();
  } else if (ranks_.size() > 1) {
    cores.add_cores_of(launcher);  // The launcher stands in for the ranks that have yet to come.
  }
  setup_.oversubscribed = cores.settle_crowding(ranks_.size());
  time_between_moves_ = std::chrono::microseconds{setting{"MPIXX_MOVE_MICROSECONDS"}.number()};
  choose_single_copy(setup_);
}

// The side lanes' rings together have about twice the budget of the main lane's.
shared_memory::shared_memory(const shared_memory& main, std::size_t lane)
    : ranks_{main.ranks_},
      memory_{main.memory_},
      own_{main.own_},
      lane_{own_.lanes[lane]},
      inbox_memory_{map_own_inbox(lane_, *memory_)},
      inbox_{lane_.inbox, inbox_memory_.data()},
      links_(ranks_.size()),
      setup_{.self = main.setup_.self,
             .lane = lane,
             .memory = *memory_,
             .control = lane_,
             .ring_bytes = main.setup_.ring_bytes / std::uint32_t{most_lanes / 2},
             .oversubscribed = main.setup_.oversubscribed,
             .smallest_read = main.setup_.smallest_read,
             .smallest_write = main.setup_.smallest_write,
             .smallest_get = main.setup_.smallest_get} {}

void shared_memory::check_all_have_come() const {
  if (memory_->members() == ranks_.size()) return;
  fail(errc::other,
       "only {} of the {} ranks on this machine have found each other's shared memory\n"
       "  under this launcher, ranks must run as one user, and share a network namespace or else\n"
       "  each have their own and share /dev/shm; the mpiexec of mpixx needs none of that",
       memory_->members(), ranks_.size());
}

bool shared_memory::all_have_started() const noexcept {
  // Pairs with the release in the constructor.
  return machine_in(*memory_).started.load(std::memory_order_acquire) >= ranks_.size();
}

std::size_t shared_memory::index_of(int rank) const noexcept {
  return std::ranges::lower_bound(ranks_, rank) - ranks_.begin();
}

control_block& shared_memory::control_block_of(int rank) const noexcept {
  return reinterpret_cast<control_block*>(memory_->common() +
                                          sizeof(machine_state))[index_of(rank)];
}

bool shared_memory::reaches(process_id other) const noexcept {
  return other.job == setup_.self.job && std::ranges::binary_search(ranks_, other.rank);
}

local_link& shared_memory::connect(process_id other) {
  if (other.job != setup_.self.job) return connect_foreign(other);
  std::unique_ptr<local_link>& found = links_[index_of(other.rank)];
  if (!found) {
    found = std::make_unique<local_link>(setup_, other, control_block_of(other.rank), *memory_);
  }
  return *found;
}

void shared_memory::read_inbox(packet_receiver& receiver) {
  wake_writers(inbox_.read_all([&](const inbox_cell& cell, std::span<const std::byte> payload) {
    local_link& from = connect(cell.writer);
    const bool had_ring = from.reads_ring();
    from.take_from_inbox(cell.header, payload, receiver);
    if (from.reads_ring() == had_ring) return;
    had_ring ? stop_polling(from) : polled_.push_back(&from);
  }));
}

/// Processes share the waiting bits, so this may wake some that do not wait for this inbox.
void shared_memory::wake_writers(std::uint64_t waiting) noexcept {
  if (waiting == 0) return;
  const auto wake_if_waiting = [&](process_id writer, control_block& block) {
    if ((waiting & inbox::waiting_bit(writer)) != 0) block.wake_for_room(setup_.lane);
  };
  control_block* block = &control_block_of(ranks_.front());
  for (const int rank : ranks_) wake_if_waiting({setup_.self.job, rank}, *block++);
  for (const auto& [writer, known] : foreign_processes_) {
    if (known.memory) wake_if_waiting(writer, *known.block);
  }
}

void shared_memory::stop_polling(local_link& from) {
  std::erase(polled_, &from);
  std::erase(parked_, &from);
}

/// Finds the parked rings that have a packet. A writer asks for this sweep, but may miss that its
/// ring has just been parked. So a sweep also runs now and then, and before a sleep.
void shared_memory::sweep() {
  if (polls_until_review_ == 0) review_rings();
  if (may_have_lost_cells_) free_lost_cells();
  // Pairs with the release in `local_link::alert`.
  lane_.needs_sweep.exchange(false, std::memory_order_acquire);
  std::erase_if(parked_, [&](local_link* each) {
    if (!each->has_packet()) return false;
    each->set_parked(false);
    polled_.push_back(each);
    return true;
  });
}

/// A silent ring is soon parked, which is cheap to undo. One that stays idle is given back, except
/// with another job's process: that may exit before it answers, so its rings last until it has.
void shared_memory::review_rings() {
  constexpr std::size_t always_cheap_to_poll = 4;
  constexpr std::chrono::seconds longest_idle{1};
  polls_until_review_ = polls_between_reviews;
  if (const auto now = std::chrono::steady_clock::now(); now >= next_idle_check_) {
    next_idle_check_ = now + longest_idle;
    for (const auto& each : links_) {
      if (each) each->review_rings();
    }
  }
  if (polled_.size() <= always_cheap_to_poll) return;
  std::erase_if(polled_, [&](local_link* each) {
    if (!each->was_silent()) return false;
    each->set_parked(true);
    parked_.push_back(each);
    return true;
  });
}

void shared_memory::review_core(std::chrono::steady_clock::time_point now) noexcept {
  if (time_between_moves_.count() == 0) return;
  own_.core.store(::sched_getcpu(), std::memory_order_relaxed);
  own_.yielded_at.store(now, std::memory_order_relaxed);
  if (now < next_move_) return;
  next_move_ = now + time_between_moves_;
  even_out_cores({&control_block_of(ranks_.front()), ranks_.size()}, own_,
                 now - time_between_moves_);
}

bool shared_memory::prepare_to_sleep(listener who, wake_sources& /*sources*/) {
  using clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds longer_than_a_store{2};
  own_.asleep.listen(who);
  for (const auto end = clock::now() + longer_than_a_store; clock::now() < end;) {
  }
  return is_quiet();
}

bool shared_memory::is_quiet() {
  sweep();
  return !inbox_.has_packet() && std::ranges::none_of(polled_, &local_link::has_packet);
}

void shared_memory::awake(listener who) noexcept {
  own_.asleep.stop_listening(who);
  if (who == listener::helper) own_.helper_idle.store(false, std::memory_order_relaxed);
}

}  // namespace mpixx::detail
