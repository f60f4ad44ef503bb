// Keeps, sends and compares records of one-sided accesses.
#include "mpixx/core/rma/conflicts.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/call_site.hpp"
#include "mpixx/core/datatype/type_label.hpp"
#include "mpixx/core/debug/calls.hpp"
#include "mpixx/core/debug/checksum.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/rma/protocol.hpp"

namespace mpixx::detail {
namespace {

/// The most accesses of one origin that are checked in one epoch.
constexpr std::size_t most_records = 1 << 14;
constexpr std::int32_t passive_epoch = -1;
constexpr std::int32_t started_epoch = -2;

struct access_note {
  std::int64_t lower;
  std::int64_t upper;
  std::int32_t origin;
  std::int32_t target;
  std::int32_t epoch;  ///< The number of earlier fences, `passive_epoch` or `started_epoch`.
  std::int32_t kind;
};

struct origin_data {
  int target;
  buffer data;
  std::shared_ptr<const type_state> type;
  std::uint64_t checksum;
  const char* call;
  const void* caller;
};

struct window_records {
  std::vector<access_note> made;
  std::vector<access_note> received;
  std::vector<origin_data> sources;
  std::int32_t fences = 0;
};

std::unordered_map<std::uint32_t, window_records>& all_records() {
  static auto* const never_destroyed = new std::unordered_map<std::uint32_t, window_records>;
  return *never_destroyed;
}

/// Caches the context and the records of the last lookup.
constinit std::pair<std::uint32_t, window_records*> last_used{};

window_records& records_of(const window_state& window) {
  const std::uint32_t context = window.comm->context.value();
  if (last_used.first != context) last_used = {context, &all_records()[context]};
  return *last_used.second;
}

bool reads_only(int kind) noexcept {
  return kind == static_cast<int>(access_kind::get) || kind == static_cast<int>(access_kind::fetch);
}

bool may_overlap(int one, int other) noexcept {
  return (reads_only(one) && reads_only(other)) ||
         std::min(one, other) >= static_cast<int>(access_kind::fetch);
}

[[gnu::noinline]] void check_conflicts(std::span<access_note> records) {
  constexpr std::array names{"MPI_Get", "MPI_Put", "MPI_Get_accumulate", "MPI_Accumulate"};
  const auto scope = [](const access_note& each) { return std::pair{each.target, each.epoch}; };
  std::ranges::sort(records, {}, [&](const access_note& each) {
    return std::tuple{scope(each), each.lower, each.origin};
  });
  // The access of each kind that ends last.
  std::array<const access_note*, names.size()> furthest{};
  for (const access_note& next : records) {
    for (const access_note*& earlier : furthest) {
      if (earlier != nullptr && scope(*earlier) != scope(next)) earlier = nullptr;
      if (earlier == nullptr || earlier->upper <= next.lower ||
          may_overlap(earlier->kind, next.kind))
        continue;
      report_finding(
          check_kind::windows,
          text("accesses conflict: in one epoch, an {} of rank {} and an {} of rank {} both touch\n"
               "  bytes {} to {} of the window of rank {}, which leaves the result undefined",
               names[earlier->kind], earlier->origin, names[next.kind], next.origin, next.lower,
               std::min(earlier->upper, next.upper) - 1, next.target));
    }
    const access_note*& same = furthest[next.kind];
    if (same == nullptr || same->upper < next.upper) same = &next;
  }
}

[[gnu::noinline]] void check_types(const type_state& origin, const type_state& target,
                                   std::size_t bytes) {
  const type_label here = type_label::of(origin, bytes);
  const type_label there = type_label::of(target, bytes);
  if (here.agrees_with(there)) return;
  report_finding(check_kind::types,
                 text("type signatures differ: the origin has {}, and the target {}", here.name(),
                      there.name()));
}

[[gnu::cold, gnu::noinline]] void report_change(const origin_data& changed) {
  const call_site site = call_site::returning_to(changed.caller);
  report_finding(check_kind::buffers,
                 text("the origin buffer of the {}{} was changed before the access completed",
                      changed.call, site.as_suffix()));
}

}  // namespace

[[gnu::flatten]] void record_access(window_state& window, access_kind kind, const buffer& local,
                                    const place& where, std::int64_t offset, std::size_t bytes,
                                    bool has_request) {
  if (local.type != &where.type) check_types(*local.type, where.type, bytes);
  const std::scoped_lock held{window.comm->engine};
  window_records& records = records_of(window);
  const bool reads = reads_only(static_cast<int>(kind));
  const inspected_call* const call = inspected_call::current();
  if (call != nullptr && !reads && !has_request && local.kind == memory_kind::host &&
      records.sources.size() < most_records) {
    records.sources.emplace_back(where.rank, local, local.type->share(), checksum_of(local),
                                 call->name, call->caller);
  }
  if (bytes == 0 || has_request) return;
  const access_right right = window.targets[where.rank].right.load(std::memory_order_relaxed);
  const std::int32_t epoch = right == access_right::none      ? records.fences
                             : right == access_right::started ? started_epoch
                                                              : passive_epoch;
  const auto record_run = [&](std::int64_t start, std::size_t length) {
    const access_note next{offset + start,
                           offset + start + static_cast<std::int64_t>(length),
                           window.comm->rank,
                           where.rank,
                           epoch,
                           static_cast<int>(kind)};
    access_note* const last = records.made.empty() ? nullptr : &records.made.back();
    // Accesses that cannot conflict with their own kind are merged even where they overlap.
    if (last != nullptr && last->target == next.target && last->kind == next.kind &&
        (last->upper == next.lower || (may_overlap(next.kind, next.kind) &&
                                       last->lower <= next.lower && next.lower <= last->upper))) {
      last->upper = std::max(last->upper, next.upper);
    } else if (records.made.size() < most_records) {
      records.made.push_back(next);
    }
  };
  if (where.type.dense) return record_run(where.type.true_lower_bound, bytes);
  visit_runs(where.type, 0, std::min<std::size_t>(bytes, 4096), record_run);
}

[[gnu::flatten]] void check_accesses(window_state& window, int target, bool at_target_too) {
  const std::scoped_lock held{window.comm->engine};
  window_records& records = records_of(window);
  const auto concerns = [&](const auto& each) {
    return target == any_source || each.target == target;
  };
  std::erase_if(records.sources, [&](const origin_data& each) {
    if (concerns(each) && checksum_of(each.data) != each.checksum) report_change(each);
    return concerns(each);
  });
  // A local flush completes every access but a put, because their results have arrived.
  const auto ended = std::ranges::partition(records.made, [&](const access_note& each) {
    return !concerns(each) || (!at_target_too && each.kind == static_cast<int>(access_kind::put));
  });
  if (ended.size() > 1) check_conflicts(ended);
  for (const access_note& each : ended) {
    if (each.epoch == passive_epoch) continue;
    packet_header header = header_of(packet_kind::access_note);
    header.context = window.comm->route_to(each.target).context;
    peer_of(window, each.target).send_fields(header, bytes_of(each));
  }
  records.made.erase(ended.begin(), ended.end());
}

void on_access_note(peer& /*from*/, const packet_header& header,
                    std::span<const std::byte> fields) {
  if (inspecting.checks && communicator_of(header.context)) {
    all_records()[header.context].received.push_back(take_front<access_note>(fields));
  }
}

// Records may arrive after a fence's barrier, so those of its epoch are checked again at the next.
void check_exposure(window_state& window, exposure_end end) {
  for (std::size_t polls = 0; polls < most_records && window.comm->engine.loop.take_arrivals();)
    ++polls;
  window_records& records = records_of(window);
  check_conflicts(records.received);
  std::erase_if(records.received, [&](const access_note& each) {
    return each.epoch == started_epoch ? end == exposure_end::wait : each.epoch < records.fences;
  });
  if (end == exposure_end::fence) records.fences = (records.fences + 1) % INT32_MAX;
  if (end != exposure_end::free) return;
  all_records().erase(window.comm->context.value());
  last_used = {};
}

}  // namespace mpixx::detail
