// Sets up a machine's shared memory, and keeps track of which rings are worth polling.
#include "mpixx/core/shm/shared_memory.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <cstdlib>
#include <cstring>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/boot/wire/words.hpp"
#include "mpixx/core/shm/cores.hpp"

namespace mpixx::detail {
namespace {

/// The start of the arena. The ranks' homes follow it.
struct alignas(sharing_distance) machine_state {
  core_census cores;
};

/// A rank's rings share a budget, so its memory does not grow with the number of its peers until
/// the smallest useful ring is reached.
ring_shape shape_for(std::size_t ranks) noexcept {
  constexpr std::size_t budget = std::size_t{2} << 20;
  const auto bytes = static_cast<std::uint32_t>(
      std::clamp<std::size_t>(std::bit_floor(budget / ranks), 32 << 10, 1 << 20));
  return {.slots = std::clamp(bytes / 512, 128U, 512U), .bytes = bytes};
}

single_copy_policy choose_single_copy(bool crowded) {
  const auto choice = setting{"MPIXX_SINGLE_COPY"}.one_of({"auto", "always", "never"});
  if (choice == "never") return single_copy_policy::never;
  // Valgrind would take the bytes that another process wrote here for uninitialised ones.
  const char* const preloaded = std::getenv("LD_PRELOAD");
  const bool under_valgrind =
      preloaded != nullptr && std::strstr(preloaded, "vgpreload") != nullptr;
  if (crowded || under_valgrind) return single_copy_policy::by_receiver;
  return choice == "always" ? single_copy_policy::always : single_copy_policy::if_faster;
}

/// See `home::pid`. The page lasts as long as the process.
void prove_identity(home& own) {
  void* const page = ::mmap(nullptr, sizeof own.signature, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) fail_system("map a page");
  ::madvise(page, sizeof own.signature, MADV_DONTFORK);
  own.pid = ::getpid();
  own.signature = random_word();
  own.proof_address = reinterpret_cast<std::uintptr_t>(new (page) std::uint64_t{~own.signature});
}

}  // namespace

shared_memory::shared_memory(job& processes, process_id self, bool together)
    : ranks_{processes.local_ranks()},
      memory_{
          std::make_shared<arena>(processes, sizeof(machine_state) + ranks_.size() * sizeof(home))},
      home_{home_of(self.rank)},
      door_{home_.doors[0]},
      links_(ranks_.size()),
      setup_{
          .self = self,
          .lane = 0,
          .shape = shape_for(ranks_.size()),
          .crowded = false,
          .single_copy = {},
          .distant_read = std::chrono::nanoseconds{setting{"MPIXX_DISTANT_NANOSECONDS"}.number()},
          .stage = {}} {
  prove_identity(home_);
  const pid_t launcher = processes.launcher_process();
  // Under Yama, this lets the launcher's other descendants read and write our memory.
  if (ranks_.size() > 1) ::prctl(PR_SET_PTRACER, launcher, 0, 0, 0);

  core_census& cores = reinterpret_cast<machine_state*>(memory_->common())->cores;
  cores.add_cores_of(0);
  processes.announce_ready();
  if (together) {
    processes.enter_world();
    processes.await_all_ready();
    check_all_have_come();
  } else if (ranks_.size() > 1) {
    cores.add_cores_of(launcher);  // It stands in for the ranks that have yet to come.
  }
  setup_.crowded = cores.settle_crowding(ranks_.size());
  time_between_moves_ = std::chrono::microseconds{setting{"MPIXX_MOVE_MICROSECONDS"}.number()};
  setup_.single_copy = choose_single_copy(setup_.crowded);
  // Ranks that take turns on the cores have no steady distance.
  if (can_write_past_caches && !setup_.crowded) setup_.stage = std::make_unique<payload_stage>();
}

// The side lanes' rings together have about twice the budget of the main lane's.
shared_memory::shared_memory(const shared_memory& main, std::size_t lane)
    : ranks_{main.ranks_},
      memory_{main.memory_},
      home_{main.home_},
      door_{home_.doors[lane]},
      links_(ranks_.size()),
      setup_{
          .self = main.setup_.self,
          .lane = lane,
          .shape = shape_for(ranks_.size() * most_lanes / 2),
          .crowded = main.setup_.crowded,
          .single_copy = main.setup_.single_copy,
          .distant_read = main.setup_.distant_read,
          .stage = main.setup_.stage ? std::make_unique_for_overwrite<payload_stage>() : nullptr} {}

void shared_memory::check_all_have_come() const {
  if (memory_->members() == ranks_.size()) return;
  fail(errc::other,
       "only {} of the {} ranks on this machine have found each other's shared memory\n"
       "  under this launcher, ranks must run as one user, and share a network namespace or else\n"
       "  each have their own and share /dev/shm; the mpiexec of mpixx needs none of that",
       memory_->members(), ranks_.size());
}

std::size_t shared_memory::index_of(int rank) const noexcept {
  return std::ranges::lower_bound(ranks_, rank) - ranks_.begin();
}

home& shared_memory::home_of(int rank) const noexcept {
  return reinterpret_cast<home*>(memory_->common() + sizeof(machine_state))[index_of(rank)];
}

bool shared_memory::reaches(process_id other) const noexcept {
  return other.job == setup_.self.job && std::ranges::binary_search(ranks_, other.rank);
}

link& shared_memory::connect(process_id other) {
  if (other.job != setup_.self.job) return connect_visitor(other);
  std::unique_ptr<local_link>& found = links_[index_of(other.rank)];
  if (!found) {
    found =
        std::make_unique<local_link>(setup_, other, home_of(other.rank), *memory_, setup_.shape);
  }
  return *found;
}

/// Finds the new and the parked rings that have a packet. A writer knocks for that, but it may have
/// seen its ring unparked just too early, so this also runs now and then, and before every sleep.
void shared_memory::sweep() {
  if (polls_until_review_ == 0) park_silent_rings();
  // Both pair with the releases in `local_link`.
  door_.knocked.exchange(false, std::memory_order_acquire);
  for (auto offset = door_.newest_ring.exchange(0, std::memory_order_acquire); offset != 0;) {
    make_room_for_mappings(setup_.shape.total_bytes());
    mapping ring = memory_->map(offset, setup_.shape.total_bytes());
    const ring_control& control = ring.at<ring_control>(0);
    auto& from = static_cast<local_link&>(connect(control.writer));
    from.attach_incoming(std::move(ring), std::exchange(offset, control.announced_before));
    parked_.push_back(&from);
  }
  std::erase_if(parked_, [&](local_link* each) {
    if (!each->has_packet()) return false;
    each->set_parked(false);
    polled_.push_back(each);
    return true;
  });
}

void shared_memory::park_silent_rings() {
  constexpr std::size_t always_cheap_to_poll = 4;
  polls_until_review_ = polls_between_reviews;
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
  home_.core.store(::sched_getcpu(), std::memory_order_relaxed);
  home_.yielded_at.store(now, std::memory_order_relaxed);
  if (now < next_move_) return;
  next_move_ = now + time_between_moves_;
  even_out_cores({&home_of(ranks_.front()), ranks_.size()}, home_, now - time_between_moves_);
}

bool shared_memory::prepare_to_sleep(listener who, wake_sources& /*sources*/) {
  using clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds longer_than_a_store{2};
  home_.asleep.listen(who);
  for (const auto end = clock::now() + longer_than_a_store; clock::now() < end;) {
  }
  return is_quiet();
}

bool shared_memory::is_quiet() {
  sweep();
  return std::ranges::none_of(polled_, &local_link::has_packet);
}

void shared_memory::awake(listener who) noexcept {
  home_.asleep.stop_listening(who);
  if (who == listener::helper) home_.helper_idle.store(false, std::memory_order_relaxed);
}

}  // namespace mpixx::detail
