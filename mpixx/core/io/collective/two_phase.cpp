// Two-phase I/O. The file is divided into chunks, and in a round each aggregator has one chunk.
// Ranks send it their runs in that chunk. It then collects and writes their data, or reads and
// distributes it.
#include "mpixx/core/io/collective/two_phase.hpp"

#include <algorithm>
#include <ranges>
#include <vector>

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/io/collective/agreement.hpp"
#include "mpixx/core/io/collective/coverage.hpp"
#include "mpixx/core/io/storage/run_writer.hpp"

namespace mpixx::detail {
namespace {

using collective::coroutine;

constexpr std::int64_t no_offset = INT64_MAX;

/// What each rank tells all others at the start.
struct access_summary {
  byte_range span;
  std::int64_t bytes;
  std::int64_t runs;
  std::int64_t file_size;
  aggregation plan;  ///< Has no aggregators if the rank's data cannot be aggregated.
};

/// What one rank tells another in each round.
struct round_header {
  std::int64_t runs = 0;
  std::int64_t bytes = 0;
  std::int64_t next_offset = no_offset;  ///< The sender's first byte after this round.
};

struct chunk_run {
  std::uint32_t start;
  std::uint32_t length;
};

template <class T>
blocks one_each(const std::vector<T>& items) {
  return blocks{buffer::of_bytes(items.data(), sizeof(T))};
}

/// Gives each rank's block. They follow each other in the `order` of ranks, and their lengths in
/// `unit` are a member of each round header.
std::vector<buffer> laid_out(const void* start, const std::vector<round_header>& headers,
                             std::int64_t round_header::* length, std::int64_t unit,
                             const std::ranges::range auto& order) {
  std::vector<buffer> listed(headers.size(), buffer::of_bytes(start, 0));
  for (const int rank : order) {
    listed[rank] = buffer::of_bytes(start, headers[rank].*length * unit);
    start = displaced(start, headers[rank].*length * unit);
  }
  return listed;
}

/// Whether the accesses are small and interleaved, or are writes that would share stripes. Data
/// that many ranks read is not aggregated, because an aggregator would hold a copy for each.
bool is_worth_aggregating(std::vector<access_summary> summaries, direction way) {
  const auto large_run = setting{"MPIXX_DIRECT_FILE_RUN"}.number();
  const aggregation plan = summaries[0].plan;
  const buffering wanted = way == direction::read ? plan.reads : plan.writes;
  if (wanted == buffering::never || std::ranges::any_of(summaries, [](const access_summary& each) {
        return each.plan.aggregators == 0;
      })) {
    return false;
  }
  std::erase_if(summaries, [](const access_summary& each) { return each.bytes == 0; });
  std::ranges::sort(summaries, {}, [](const access_summary& each) { return each.span.first; });
  bool interleaved = false;
  std::int64_t end = 0;
  std::size_t bytes = 0;
  std::size_t runs = 0;
  for (const access_summary& each : summaries) {
    interleaved |= each.span.first < end;
    end = std::max(end, each.span.end);
    bytes += each.bytes;
    runs += each.runs;
  }
  if (runs == 0 || std::cmp_greater(bytes / 2, end - summaries[0].span.first)) return false;
  const bool share_stripes =
      way == direction::write && summaries.size() > 1 && std::cmp_less(bytes / runs, plan.stripe);
  return wanted == buffering::always || share_stripes || (interleaved && bytes / runs < large_run);
}

class two_phase_exchange {
 public:
  two_phase_exchange(transfer& mine, access_driver& driver, collective_error& outcome,
                     aggregation plan)
      : mine_{mine},
        driver_{driver},
        outcome_{outcome},
        comm_{mine.file.comm()},
        plan_{plan},
        aggregators_{mine.file.aggregators},
        rest_{mine.positions},
        sent_(comm_.size()),
        received_(comm_.size()) {
    if (std::ssize(aggregators_) != plan.aggregators) {
      aggregators_ = choose_aggregators(plan.aggregators, mine.file.hosts);
    }
  }

  /// Each round starts at the first chunk that has data left, so gaps cost nothing. The lane is
  /// not held before or after a round.
  coroutine run(std::int64_t offset) {
    const auto all_ranks = std::views::iota(0, comm_.size());
    while (offset != no_offset) {
      const byte_range part = list_runs(offset - offset % plan_.chunk_size);
      co_await swap(one_each(sent_), one_each(received_));
      const std::span theirs = make_room();
      co_await swap(blocks{laid_out(my_runs_.data(), sent_, &round_header::runs, sizeof(chunk_run),
                                    in_turn_)},
                    blocks{laid_out(their_runs_.data(), received_, &round_header::runs,
                                    sizeof(chunk_run), all_ranks)});
      co_await driver_.leave_lane();
      const std::span own = mine_.host_bytes(part);
      std::vector own_parts = laid_out(own.data(), sent_, &round_header::bytes, 1, in_turn_);
      their_parts_ = laid_out(theirs.data(), received_, &round_header::bytes, 1, all_ranks);
      // This rank's data for its own chunk is used where it is.
      const buffer staying = std::exchange(own_parts[comm_.rank], {});
      their_parts_[comm_.rank] = {};
      const blocks own_blocks{std::move(own_parts)};
      const blocks their_blocks{their_parts_};
      their_parts_[comm_.rank] = staying;
      if (mine_.way == direction::write) {
        co_await swap(own_blocks, their_blocks);
        co_await driver_.leave_lane();
        outcome_.attempt([&] { write_chunk(); });
      } else {
        outcome_.attempt([&] { read_chunk(); });
        co_await swap(their_blocks, own_blocks);
        co_await driver_.leave_lane();
        mine_.deliver(part, own);
      }
      offset = std::ranges::min(received_, {}, &round_header::next_offset).next_offset;
    }
  }

 private:
  coroutine swap(blocks out, blocks in) {
    return driver_.exchange(comm_,
                            collective::alltoall{.send = std::move(out), .receive = std::move(in)});
  }

  /// Fills in this round's headers and runs, and returns the positions that they cover.
  byte_range list_runs(std::int64_t chunk_start) {
    const file_view& view = mine_.file.view;
    const std::int64_t first = rest_.first;
    std::ranges::fill(sent_, round_header{});
    my_runs_.clear();
    in_turn_ = aggregators_;
    std::ranges::rotate(in_turn_, in_turn_.begin() + plan_.owner_of(chunk_start));
    for (const int aggregator : in_turn_) {
      const std::int64_t chunk_end =
          chunk_start + std::min(plan_.chunk_size, no_offset - chunk_start);
      const byte_range part = view.before(rest_, chunk_end);
      const std::int64_t earlier_runs = std::ssize(my_runs_);
      view.visit(part, [&](std::int64_t offset, std::size_t length) {
        my_runs_.push_back(
            {static_cast<std::uint32_t>(offset - chunk_start), static_cast<std::uint32_t>(length)});
      });
      sent_[aggregator] = {.runs = std::ssize(my_runs_) - earlier_runs, .bytes = part.size()};
      if (aggregator == comm_.rank) my_chunk_ = chunk_start;
      rest_.first = part.end;
      chunk_start = chunk_end;
    }
    const std::int64_t next = rest_.empty() ? no_offset : view.offset_of(rest_.first);
    for (round_header& each : sent_) each.next_offset = next;
    return {first, rest_.first};
  }

  /// Allocates room for the runs and the data of this rank's chunk, and returns that for the data.
  std::span<std::byte> make_room() {
    round_header total;
    for (const round_header& each : received_) {
      total.runs += each.runs;
      total.bytes += each.bytes;
    }
    their_runs_.resize(total.runs);
    return their_data_.room(total.bytes);
  }

  /// The part of the chunk from the first run to the last.
  [[nodiscard]] byte_range used_part() const noexcept {
    byte_range used{no_offset, 0};
    for (const auto [start, length] : their_runs_) {
      used = {std::min<std::int64_t>(used.first, start),
              std::max<std::int64_t>(used.end, start + length)};
    }
    return used;
  }

  /// Calls `visit(run, data)` for each run of this rank's chunk.
  void for_each_piece(auto visit) const {
    const chunk_run* run = their_runs_.data();
    for (int rank = 0; rank < comm_.size(); ++rank) {
      std::byte* data = their_parts_[rank].base;
      for (const chunk_run* const end = run + received_[rank].runs; run != end; ++run) {
        visit(*run, data);
        data += run->length;
      }
    }
  }

  void write_chunk() {
    if (their_runs_.empty()) return;
    const byte_range used = used_part();
    const std::span chunk = chunk_.room(used.size());
    filled_.reset(chunk.size());
    for_each_piece([&](chunk_run run, const std::byte* data) {
      copy_run(&chunk[run.start - used.first], data, run.length);
      filled_.add(run.start - used.first, run.length);
    });
    run_writer writer{mine_.file.storage};
    filled_.for_each_run([&](std::size_t start, std::size_t length) {
      writer.add(my_chunk_ + used.first + start, chunk.subspan(start, length));
    });
    writer.finish();
  }

  void read_chunk() {
    if (their_runs_.empty()) return;
    const byte_range used = used_part();
    const std::span chunk = chunk_.room(used.size());
    // Ranks ask only for what one of them saw in the file, but another program may shorten it.
    std::ranges::fill(chunk.subspan(mine_.file.storage.read(my_chunk_ + used.first, chunk)),
                      std::byte{});
    for_each_piece([&](chunk_run run, std::byte* data) {
      copy_run(data, &chunk[run.start - used.first], run.length);
    });
  }

  transfer& mine_;
  access_driver& driver_;
  collective_error& outcome_;
  comm_state& comm_;
  aggregation plan_;
  std::vector<int>& aggregators_;
  std::vector<int> in_turn_;  ///< The aggregators in the order of this round's chunks.
  byte_range rest_;           ///< This rank's positions that no round has covered.
  std::vector<round_header> sent_;
  std::vector<chunk_run> my_runs_;

  // These members are the aggregator's.
  std::int64_t my_chunk_ = 0;
  std::vector<round_header> received_;
  std::vector<chunk_run> their_runs_;
  staging their_data_;
  std::vector<buffer> their_parts_;
  staging chunk_;
  coverage filled_;
};

/// Prepares and summarises this rank's access. A rank that has failed takes part with no data.
access_summary summary_of(transfer& mine, collective_error& outcome) {
  const file_state& file = mine.file;
  std::int64_t file_size = 0;
  outcome.attempt([&] {
    mine.prepare();
    if (mine.way == direction::read) file_size = file.storage.size();
  });
  if (outcome.failed()) mine.positions.end = mine.positions.first;
  const bool can_aggregate = !file.atomic && file.view.ascends(mine.positions);
  return {.span = file.view.span_of(mine.positions),
          .bytes = mine.positions.size(),
          .runs = file.view.runs_in(mine.positions),
          .file_size = file_size,
          .plan = can_aggregate ? file.plan : aggregation{}};
}

byte_range span_of_all(const std::vector<access_summary>& summaries) noexcept {
  byte_range all{no_offset, 0};
  for (const access_summary& each : summaries) {
    if (each.bytes != 0)
      all = {std::min(all.first, each.span.first), std::max(all.end, each.span.end)};
  }
  return all;
}

/// Flushes a client's cache, so that a rank's accesses stay in order even where an aggregator on
/// another client makes some of them.
void share_writes(file_state& file) noexcept {
  if (!file.has(file_mode::read_only) && file.storage.uses_client_cache()) {
    file.storage.flush_cache();
  }
}

}  // namespace

coroutine move_collectively(transfer& mine, access_driver& driver) {
  comm_state& comm = mine.file.comm();
  collective_error outcome{comm.rank};
  std::vector<access_summary> summaries(comm.size());
  co_await driver.leave_lane();
  summaries[comm.rank] = summary_of(mine, outcome);
  const collective::allgather gather_summaries{.receive = one_each(summaries), .in_place = true};
  co_await driver.exchange(comm, gather_summaries);
  co_await driver.leave_lane();

  if (is_worth_aggregating(summaries, mine.way)) {
    if (mine.way == direction::read) {
      const std::int64_t file_size =
          std::ranges::max(summaries, {}, &access_summary::file_size).file_size;
      mine.positions = mine.file.view.before(mine.positions, file_size);
    }
    const byte_range span = span_of_all(summaries);
    two_phase_exchange all{mine, driver, outcome, summaries[0].plan.fitted_to(span.size())};
    share_writes(mine.file);
    if (mine.way == direction::write && !mine.positions.empty())
      mine.file.has_delegated_writes = true;
    co_await all.run(span.first);
    if (mine.way == direction::write) share_writes(mine.file);
  } else {
    outcome.attempt([&] { mine.move_independently(); });
  }
  // This also keeps a rank from going on before the aggregators have written its data.
  co_await driver.exchange(comm, outcome.exchange());
  outcome.raise(mine.file.storage);
}

}  // namespace mpixx::detail
