// Creates windows, and lays allocated ones out in the node's shared memory.
//
// The constructor's collectives are those of the parent, so that its revocation ends them.
#include "mpixx/window/detail/lifetime.hpp"
#include "mpixx/core/base/findings.hpp"

#include <algorithm>
#include <limits>
#include <mutex>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/inspection.hpp"
#include "mpixx/core/base/memory/allocation.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/core/datatype/device/device_copy.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/fault/recovery.hpp"
#include "mpixx/core/rma/closing.hpp"
#include "mpixx/core/rma/failures.hpp"
#include "mpixx/core/rma/protocol.hpp"
#include "mpixx/core/rma/rdma/rdma_atomics.hpp"
#include "mpixx/core/rma/rdma/rdma_locks.hpp"
#include "mpixx/core/rma/rdma/rdma_window.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

constexpr std::string_view separate_parts_hint = "alloc_shared_noncontig";
constexpr std::string_view alignment_hint = "mpi_minimum_memory_alignment";
/// By this hint of Open MPI's, a program says that each accumulate has one element.
constexpr std::string_view single_element_hint = "acc_single_intrinsic";
/// The limit exceeds any node's memory, and is small enough that no sum of parts overflows.
constexpr std::int64_t largest_allocated_part = std::int64_t{1} << 46;

/// What a rank tells the others about its part of the window.
struct part_description {
  std::int64_t size, unit, wants_separate_parts, alignment;
  std::uint64_t cgroup, host_address;
  std::uint16_t has_rdma, suits_atomics;
  std::uint32_t survives;
};

const std::optional<memory_limit>& own_memory_limit() {
  static const std::optional<memory_limit> limit = cgroup_memory_limit();
  return limit;
}

template <class T>
std::vector<T> gather_from_all(comm_state& comm, const T& mine) {
  std::vector<T> all(comm.size());
  collective::run(
      comm, collective::allgather{.send = buffer::of_bytes(&mine, sizeof mine),
                                  .receive = blocks{buffer::of_bytes(all.data(), sizeof mine)}});
  return all;
}

void check_part(const comm_state& comm, window_flavor flavor, const window_part& mine) {
  if (comm.is_inter()) fail(errc::comm, "a window cannot be made over an intercommunicator");
  if (mine.size < 0) fail(errc::size, "invalid window size {}", mine.size);
  if (mine.unit <= 0)
    fail(errc::disp, "invalid displacement unit {}: it must be positive", mine.unit);
  if (flavor == window_flavor::create && mine.base == nullptr && mine.size != 0) {
    tolerate(
        "a window of {} bytes cannot start at the null address\n"
        "  to address memory absolutely, use MPI_Win_create_dynamic",
        mine.size);
  }
}

/// The ranks that will map each other's parts, in order.
std::vector<int> neighbours_in(const window_state& window) {
  const comm_state& comm = *window.comm;
  const bool shared = window.flavor == window_flavor::shared;
  std::vector<int> ranks;
  for (int rank = 0; rank < comm.size(); ++rank) {
    const process_id member = comm.local.member(rank);
    if (shared ? comm.engine.transports.on_this_machine(member)
               : comm.engine.transports.is_local(member)) {
      ranks.push_back(rank);
    } else if (shared) {
      fail(errc::rma_shared,
           "rank {} is on another machine, so it cannot share memory with this one\n"
           "  make the window over a communicator from MPI_Comm_split_type(MPI_COMM_TYPE_SHARED)",
           rank);
    }
  }
  return ranks;
}

/// Gives the room of a rank's locks, claims and holds, in units of `target_locks`.
std::size_t control_slots_for(const window_state& window) noexcept {
  return lock_slots_for(window) + 1 + (window.targets.size() - 1) / sizeof(target_locks);
}

/// Returns the offset of each neighbour's part, and then the end. The locks come before the parts.
std::vector<std::size_t> lay_out(const window_state& window, const std::vector<int>& neighbours,
                                 bool contiguous, std::size_t alignment) {
  const auto aligned = [&](std::size_t bytes) { return (bytes + alignment - 1) & -alignment; };
  std::vector<std::size_t> offsets{
      aligned(shared_range::reserved_bytes +
              neighbours.size() * control_slots_for(window) * sizeof(target_locks))};
  for (const int rank : neighbours) {
    const std::size_t end =
        offsets.back() + std::min(window.targets[rank].size, largest_allocated_part);
    offsets.push_back(contiguous ? end : aligned(end));
  }
  return offsets;
}

/// Pages are charged to a cgroup only when they are touched, and the kernel would then kill a rank.
void check_fits_in_cgroup(const window_state& window, std::span<const part_description> parts) {
  const auto& limit = own_memory_limit();
  std::uint64_t bytes = 0;
  for (int rank = 0; limit && rank < window.comm->size(); ++rank) {
    if (parts[rank].cgroup == limit->cgroup &&
        window.comm->engine.transports.on_this_machine(window.comm->local.member(rank))) {
      bytes += std::min(parts[rank].size, largest_allocated_part);
    }
  }
  if (limit && bytes > limit->bytes) {
    fail(errc::no_mem,
         "the window needs {} MiB on this machine, and the memory limit of its cgroup is {} MiB\n"
         "  ask the scheduler or the container for more memory",
         bytes >> 20, limit->bytes >> 20);
  }
}

/// Runs a step that may fail on some ranks only, and then fails on all. Returns each rank's result.
template <class Step>
std::vector<std::uint64_t> attempt_together(comm_state& comm, Step step) {
  constexpr std::uint64_t failed = std::numeric_limits<std::uint64_t>::max();
  std::string problem;
  std::uint64_t mine = failed;
  try {
    mine = step();
  } catch (const error& failure) {
    problem = failure.what();
  }
  std::vector<std::uint64_t> all = gather_from_all(comm, mine);
  if (mine == failed) fail(errc::no_mem, "{}", problem);
  if (const auto found = std::ranges::find(all, failed); found != all.end()) {
    fail(errc::no_mem, "rank {} could not get the window's memory", found - all.begin());
  }
  return all;
}

/// The first rank of each node allocates, and the others map. If any rank fails, all do.
void allocate_parts(comm_state& comm, window_state& window, std::span<const part_description> parts,
                    bool contiguous, std::size_t alignment) {
  const arena& memory = comm.engine.transports.local().memory();
  const std::vector<int> neighbours = neighbours_in(window);
  const std::vector<std::size_t> offsets = lay_out(window, neighbours, contiguous, alignment);
  window.parts_offset = offsets.front();
  const auto attach = [&](std::uint64_t start) {
    window.shared_memory =
        std::make_unique<shared_range>(memory, start, memory.map(start, offsets.back(), alignment));
    return start;
  };
  const bool is_first = neighbours.front() == comm.rank;
  const std::vector<std::uint64_t> starts = attempt_together(comm, [&]() -> std::uint64_t {
    check_fits_in_cgroup(window, parts);
    if (!is_first) return 0;
    const std::uint64_t start = memory.allocate(offsets.back());
    try {
      return attach(start);
    } catch (...) {
      memory.free(start, offsets.back());
      throw;
    }
  });
  attempt_together(comm, [&] { return is_first ? 0 : attach(starts[neighbours.front()]); });

  std::byte* const start = window.shared_memory->data();
  auto* const locks = reinterpret_cast<target_locks*>(start + shared_range::reserved_bytes);
  for (std::size_t each = 0; each < neighbours.size(); ++each) {
    target_state& target = window.targets[neighbours[each]];
    target.locks = locks + each * control_slots_for(window);
    target.holds = reinterpret_cast<std::atomic<lock_hold>*>(target.locks + lock_slots_for(window));
    if (!inspecting.checks) target.fast_path_size = target.size;
    // An empty part has an address only where it marks a place in one contiguous array.
    if (contiguous || target.size != 0) target.base = start + offsets[each];
  }
}

/// Says whether this rank would have the network's atomics update its part. They need a link from
/// the network to every rank, which only ranks of this job are sure to have.
bool suits_atomics(const window_state& window, const rdma_port* port, const window_part& mine,
                   const info& hints) {
  const comm_state& comm = *window.comm;
  if (port == nullptr || !port->has_atomics || window.flavor == window_flavor::dynamic)
    return false;
  for (int rank = 0; rank < comm.size(); ++rank) {
    if (comm.local.member(rank).job != comm.engine.self().job) return false;
  }
  const bool is_aligned = window.flavor != window_flavor::create ||
                          reinterpret_cast<std::uintptr_t>(mine.base) % sizeof(std::uint64_t) == 0;
  return is_aligned &&
         (mine.size <= largest_part_for_atomics || hints.get(single_element_hint) == "true");
}

/// Registers the window, and learns what the other ranks have registered.
void share_registrations(comm_state& comm, window_state& window,
                         std::span<const part_description> parts) {
  std::unique_lock held{window.comm->engine};
  const published_part mine = publish_part(window);
  held.unlock();
  const std::vector<published_part> all = gather_from_all(comm, mine);
  held.lock();
  rdma_window& rdma = *window.rdma;
  rdma.uses_atomics = true;
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    rdma.targets[rank].part = all[rank];
    rdma.uses_atomics &=
        parts[rank].suits_atomics != 0 && (all[rank].has_memory != 0 || parts[rank].size == 0);
  }
  if (!rdma.uses_atomics) return;
  for (target_state& each : window.targets) each.fast_path_size = -1;
}

void set_up(comm_state& comm, window_state& window, window_part mine, const info& hints) {
  const window_flavor flavor = window.flavor;
  set_hints(window, hints);
  window.attribute_values = {.size = mine.size, .unit = static_cast<int>(mine.unit)};

  const bool allocates = flavor == window_flavor::allocate || flavor == window_flavor::shared;
  const auto wanted = std::clamp<std::size_t>(allocates ? alignment_for(hints) : 0, ::getpagesize(),
                                              largest_allocated_part);
  const buffer own = allocates ? buffer{} : buffer{mine.base, mine.size, byte_type()};
  rdma_port* const port = [&] {
    const std::scoped_lock held{comm.engine};
    return rdma_port_for(comm, flavor);
  }();
  const auto parts = gather_from_all(
      comm,
      part_description{mine.size, mine.unit, hints.get(separate_parts_hint) == "true",
                       static_cast<std::int64_t>(wanted),
                       allocates ? own_memory_limit().value_or(memory_limit{}).cgroup : 0,
                       own.is_host_run() ? reinterpret_cast<std::uintptr_t>(own.base) : 0,
                       port != nullptr, suits_atomics(window, port, mine, hints), window.survives});
  window.survives = std::ranges::any_of(parts, &part_description::survives);
  if (std::ranges::any_of(parts, &part_description::has_rdma)) {
    window.rdma = std::make_unique<rdma_window>();
    window.rdma->port = port;
    window.rdma->targets.resize(parts.size());
  }
  for (int rank = 0; rank < comm.size(); ++rank) {
    window.targets[rank].size = parts[rank].size;
    window.targets[rank].unit = parts[rank].unit;
    window.targets[rank].remote_address = parts[rank].host_address;
  }

  if (allocates) {
    const std::size_t alignment =
        std::ranges::max(parts, {}, &part_description::alignment).alignment;
    const bool contiguous = flavor == window_flavor::shared &&
                            !std::ranges::all_of(parts, &part_description::wants_separate_parts);
    window.hints.set(separate_parts_hint, contiguous ? "false" : "true");
    if (!contiguous) window.hints.set(alignment_hint, std::to_string(alignment));
    allocate_parts(comm, window, parts, contiguous, alignment);
  } else {
    window.private_locks = std::vector<target_locks>(lock_slots_for(window));
    // Claims lie in the padding too.
    std::ranges::fill(std::as_writable_bytes(std::span{window.private_locks}), std::byte{});
    window.own().locks = window.private_locks.data();
    window.own().base = mine.base;
    prepare_kernels_for(own);
  }
  {
    const std::scoped_lock held{comm.engine};
    begin_serving(window.shared_from_this());
    if (comm.size() > 1) comm.engine.helper.start();
  }
  // Either call waits until every rank serves the window, as the survivors' agreement does.
  if (window.rdma) {
    share_registrations(comm, window, parts);
  } else if (!window.survives) {
    collective::run(comm, collective::barrier{});
  }
}

std::shared_ptr<comm_state> duplicate_for_window(comm_state& comm) try {
  return duplicate(comm);
} catch (const process_failure&) {
  decline_agreements_of_freed();  // Ranks that have the duplicate may have begun to vote.
  throw;
}

}  // namespace

window_state::window_state(std::shared_ptr<comm_state> own_comm, window_flavor kind)
    : comm{std::move(own_comm)},
      flavor{kind},
      targets(comm->size()),
      hints{{"no_locks", "false"},
            {"accumulate_ordering", "rar,raw,war,waw"},
            {"accumulate_ops", "same_op_no_op"},
            {"mpi_accumulate_granularity", "0"},
            {"same_size", "false"},
            {"same_disp_unit", "false"},
            {"mpi_memory_alloc_kinds", std::string{memory_allocation_kinds}}} {}

window_state::~window_state() = default;

// A rank that has the window may wait for all survivors when it frees it. So where the job survives
// failures, they agree on whether it exists. Only those who know that all have come wait for that.
std::shared_ptr<window_state> make_window(comm_state& comm, window_flavor flavor, window_part mine,
                                          const info& hints) {
  check_part(comm, flavor, mine);
  accumulate_lock::name_holder(comm.engine.self().rank);
  auto window = std::make_shared<window_state>(duplicate_for_window(comm), flavor);
  // A parent's revocation, like a death, can fail a barrier at some ranks only.
  window->survives = comm.engine.transports.survives() || window->comm->revoked_with != nullptr;
  try {
    set_up(comm, *window, mine, hints);
  } catch (...) {
    if (!window->survives && !is_fault(std::current_exception())) throw;
    revoke(*window->comm);
    vote_against(*window, true);
    throw;
  }
  if (!window->survives || survivors_agree(*window->comm, true)) return window;
  stop_serving(*window);
  if (is_revoked(comm)) fail(errc::revoked, "the communicator has been revoked");
  throw process_failure{errc::proc_failed, "a failure has kept another rank from making the window",
                        window->failed};
}

namespace {

attached_regions& regions_of(window_state& window) {
  if (window.flavor != window_flavor::dynamic) {
    fail(errc::rma_flavor, "only a window from MPI_Win_create_dynamic has attached memory");
  }
  return window.regions;
}

}  // namespace

void attach(window_state& window, const void* base, std::int64_t size) {
  prepare_kernels_for({base, size, byte_type()});
  const std::scoped_lock held{window.comm->engine};
  regions_of(window).attach(base, size);
  if (window.rdma) publish_region(window, base, size);
}

void detach(window_state& window, const void* base) {
  const std::scoped_lock held{window.comm->engine};
  regions_of(window).detach(base);
  if (window.rdma) withdraw_detached(window);
}

window_part query_part(window_state& window, int rank) {
  if (window.flavor == window_flavor::dynamic) {
    fail(errc::rma_flavor, "a dynamic window has no memory to share");
  }
  const auto part_of = [](const target_state& target) {
    return window_part{target.base, target.locks != nullptr ? target.size : 0, target.unit};
  };
  if (rank != proc_null) return part_of(target_of(window, rank));
  const auto first = std::ranges::find_if(
      window.targets, [](const target_state& target) { return target.size != 0; });
  return part_of(first != window.targets.end() ? *first : window.own());
}

void set_hints(window_state& window, const info& hints) {
  for (const std::string_view key :
       {"no_locks", "accumulate_ordering", "accumulate_ops", "mpi_accumulate_granularity",
        "same_size", "same_disp_unit", "mpi_assert_memory_alloc_kinds"}) {
    if (const auto value = hints.get(key)) window.hints.set(key, *value);
  }
}

}  // namespace mpixx::detail
