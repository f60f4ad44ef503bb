// Cuts a put or a get into runs, starts them, and counts them until they are complete.
#include "mpixx/core/rma/rdma/rdma_access.hpp"

#include <vector>

#include "mpixx/core/base/memory/recycler.hpp"
#include "mpixx/core/rma/completion.hpp"

namespace mpixx::detail {
namespace {

/// Data whose runs are shorter than this on average is faster packed into a message.
constexpr std::size_t shortest_average_run = 2 << 10;
/// This bounds the buffers and registrations that a window's accesses hold.
constexpr std::size_t most_in_flight = 256;

class pending_rdma final : public failing_operation<window_state>, public bulk_transfer {
 public:
  /// A write from a copy has left the origin's memory, and so only lacks its acknowledgement.
  pending_rdma(window_state& window, int rank, bool is_write, bool is_copied, bool tracked)
      : failing_operation{&window.comm->engine},
        window_{window},
        of_kind_{is_write ? window.rdma->targets[rank].writes : window.rdma->targets[rank].reads},
        of_target_{is_copied ? window.targets[rank].unacknowledged
                             : window.targets[rank].unfinished},
        rank_{rank},
        tracked_{tracked} {}

  void begin() noexcept {
    ++window_.rdma->in_flight;
    ++of_kind_;
    ++of_target_;
  }

  void moved(std::size_t /*bytes*/) override {
    --window_.rdma->in_flight;
    --of_kind_;
    --of_target_;
    note_access_ended(window_, rank_);
    if (tracked_) {
      // A link that is abandoned ends its transfers with no data moved.
      if (peer_of(window_, rank_).is_lost) {
        note_failure(window_, engine->faults->failure_of(window_.comm->context.value()));
      }
      complete();
    } else {
      delete this;
    }
  }

 private:
  window_state& window_;
  std::uint32_t& of_kind_;
  std::uint32_t& of_target_;
  int rank_;
  bool tracked_;
};

/// An address in a dynamic window is unchecked, and the hull is empty if it wraps round.
hull reach_of(const remote_access& access) {
  const auto [lower, upper] = footprint_of(access.where.count, access.where.type);
  hull reach;
  const bool wraps = __builtin_add_overflow(access.offset, lower, &reach.lower) ||
                     __builtin_add_overflow(access.offset, upper, &reach.upper);
  return wraps ? hull{} : reach;
}

/// Gives the target's record, without the accesses that have completed.
rdma_target& up_to_date(window_state& window, int rank) noexcept {
  const target_state& target = window.targets[rank];
  rdma_target& record = window.rdma->targets[rank];
  const std::uint32_t in_flight = record.reads + record.writes;
  if (in_flight == 0) record.by_rdma = {};
  if (!target.unflushed && target.unfinished + target.unacknowledged == in_flight) {
    record.by_message = {};
  }
  return record;
}

void await_transfers(window_state& window, const rdma_target& record) {
  window.comm->engine.wait_until([&] { return record.reads + record.writes == 0; });
}

/// Gives the runs with offsets in the target's part, or none if they are short. The types are
/// walked in steps, so that little time goes into finding that out.
std::vector<rdma_run> long_runs(const buffer& local, const remote_access& access,
                                std::size_t bytes) {
  constexpr std::size_t first_step = 2 * shortest_average_run;
  std::vector<rdma_run> runs;
  const auto add = [&](const rdma_run& run) {
    rdma_run* const last = runs.empty() ? nullptr : &runs.back();
    if (last != nullptr && last->local + last->size == run.local &&
        last->remote + last->size == run.remote) {
      last->size += run.size;
    } else {
      runs.push_back(run);
    }
  };
  for (std::size_t done = 0; done < bytes;) {
    const std::size_t step = std::min({bytes - done, done + first_step, std::size_t{1} << 20});
    visit_runs(access.where.type, done, step, [&](std::int64_t offset, std::size_t length) {
      auto remote = static_cast<std::uint64_t>(access.offset + offset);
      visit_runs(*local.type, done, length, [&](std::int64_t own_offset, std::size_t size) {
        add({displaced(local.base, own_offset), remote, size});
        remote += size;
      });
      done += length;
    });
    if (runs.size() > 2 + done / shortest_average_run) return {};
  }
  return runs;
}

bool start(window_state& window, const remote_access& access, const hull& reach, request* tracker) {
  const int rank = access.where.rank;
  const type_state& type = access.where.type;
  const rdma_target& record = window.rdma->targets[rank];
  link& path = peer_of(window, rank).path;
  const bool is_write = access.action == window_action::put;
  const buffer& local = is_write ? access.origin : access.result;
  const std::size_t bytes = is_write ? local.size : access.where.count * type.size;
  if (path.rdma == nullptr || record.part.has_memory == 0 || local.kind != memory_kind::host ||
      (window.flavor == window_flavor::dynamic && bytes < shortest_dynamic_rdma)) {
    return false;
  }

  rdma_run only{local.first(), static_cast<std::uint64_t>(reach.lower), bytes};
  const bool is_one_run =
      local.contiguous && (type.dense || (access.where.count == 1 && type.single_run));
  std::vector<rdma_run> several;
  if (!is_one_run && bytes >= shortest_average_run) several = long_runs(local, access, bytes);
  const std::span<rdma_run> runs = is_one_run ? std::span{&only, 1} : several;
  const auto region = runs.empty() ? std::nullopt : find_region(window, rank, reach);
  if (!region) return false;
  for (rdma_run& run : runs) run.remote += region->address;

  if ((is_write ? record.reads : record.writes) != 0 && record.by_rdma.overlaps(reach)) {
    await_transfers(window, record);
  }
  window.comm->engine.wait_until([&] { return window.rdma->in_flight < most_in_flight; });
  if (record.has_shut_out || window.targets[rank].is_cut_off) return false;
  const bool is_copied = is_write && bytes <= rdma_port::longest_copied;
  const bool tracked = tracker != nullptr && !is_copied;
  auto pending = std::make_unique<pending_rdma>(window, rank, is_write, is_copied, tracked);
  if (!path.rdma->transfer(path, is_write ? rdma_direction::write : rdma_direction::read,
                           region->key, runs, *pending)) {
    return false;
  }
  up_to_date(window, rank).by_rdma.add(reach);
  pending_rdma* const started = pending.release();
  started->begin();
  if (tracked) *tracker = request{std::unique_ptr<operation>{started}};
  return true;
}

}  // namespace

bool try_rdma(window_state& window, const remote_access& access, request* tracker) {
  const hull reach = reach_of(access);
  const rdma_target& record = up_to_date(window, access.where.rank);
  const bool is_plain = access.action == window_action::put || access.action == window_action::get;
  if (is_plain && !record.by_message.overlaps(reach) && start(window, access, reach, tracker)) {
    return true;
  }
  if (record.by_rdma.overlaps(reach)) await_transfers(window, record);
  up_to_date(window, access.where.rank).by_message.add(reach);
  return false;
}

void await_overlapping(window_state& window, const remote_access& access) {
  const hull reach = reach_of(access);
  const rdma_target& record = up_to_date(window, access.where.rank);
  if (record.by_message.overlaps(reach) || record.by_rdma.overlaps(reach)) {
    complete_accesses(window, access.where.rank, flush_kind::remote);
  }
}

}  // namespace mpixx::detail
