// Lends a rank's shared buffers and areas to communicators, and waits for their rounds.
#include "mpixx/core/collective/shared/shared_buffer.hpp"

#include <algorithm>
#include <deque>
#include <mutex>

#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/spin.hpp"
#include "mpixx/core/collective/engine_comm.hpp"
#include "mpixx/core/collective/shared/host_memory.hpp"
#include "mpixx/core/debug/wait_report.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail::collective {

/// The buffers and areas of this process. Its mutex comes after the lane.
class shared_buffer::pool {
 public:
  /// The pool is never destroyed, because static destructors may free communicators.
  static pool& instance() {
    static auto* const only = new pool;
    return *only;
  }

  shared_buffer* take() {
    // A cache line says whether a rank has finished with eight buffers, so they return in batches.
    constexpr std::size_t batch = 16;
    const std::scoped_lock held{mutex_};
    const bool all_are_made = all_.size() + 1 == buffer_table::entries;
    if (free_.empty() && (retired_.size() >= batch || all_are_made)) {
      std::erase_if(retired_, [this](shared_buffer* each) { return try_to_free(*each); });
    }
    if (free_.empty()) return all_are_made ? nullptr : &all_.emplace_back(all_.size() + 1);
    shared_buffer* const taken = free_.back();
    free_.pop_back();
    return taken;
  }

  void retire(shared_buffer& buffer) noexcept {
    const std::scoped_lock held{mutex_};
    buffer.is_flat_ = false;
    if (buffer.comm_ != nullptr) buffer.announce(buffer_table::closed);
    (std::exchange(buffer.comm_, nullptr) != nullptr ? retired_ : free_).push_back(&buffer);
  }

  /// Gives the offset of areas that no rank reads any more. The lane is held.
  std::uint64_t lend_areas(shared_buffer& borrower, host_memory& memory) {
    // This many communicators can take turns without asking whether their readers have finished.
    constexpr std::size_t kept_apart = 4;
    const std::scoped_lock held{mutex_};
    auto found = std::ranges::find_if(loans_, [&](const loan& each) {
      const shared_buffer* const holder = each.holder;
      return holder == nullptr || ((loans_.size() >= kept_apart || holder->comm_ == nullptr) &&
                                   !holder->in_call_ && holder->readers_have_finished(false));
    });
    if (found == loans_.end()) found = loans_.insert(found, {.offset = memory.allocate_areas()});
    if (found->holder != nullptr) found->holder->has_areas_ = false;
    found->holder = &borrower;
    borrower.has_areas_ = true;
    return found->offset;
  }

 private:
  struct loan {
    std::uint64_t offset;
    shared_buffer* holder = nullptr;
  };

  pool() {
    free_.reserve(buffer_table::entries);
    retired_.reserve(buffer_table::entries);
  }

  bool try_to_free(shared_buffer& buffer) noexcept {
    if (!buffer.readers_have_finished(true)) return false;
    if (std::exchange(buffer.has_areas_, false)) {
      std::ranges::find(loans_, &buffer, &loan::holder)->holder = nullptr;
    }
    // The message that announces the buffer's number orders these stores before the next reads.
    for (header& each : *buffer.up_) each.stamp.store(0, std::memory_order_relaxed);
    if (!buffer.below_.empty()) {
      for (header& each : *buffer.down_) each.stamp.store(0, std::memory_order_relaxed);
    }
    free_.push_back(&buffer);
    return true;
  }

  std::mutex mutex_;
  std::deque<shared_buffer> all_;
  std::vector<shared_buffer*> free_;
  std::vector<shared_buffer*> retired_;  ///< Other ranks may still read these.
  std::vector<loan> loans_;
};

std::shared_ptr<shared_buffer> shared_buffer::reserve() {
  shared_buffer* const taken = pool::instance().take();
  if (taken == nullptr) return nullptr;
  return {taken, [](shared_buffer* done) { pool::instance().retire(*done); }};
}

void shared_buffer::reserve_for_world(comm_state& world) {
  world.shared_buffer = reserve();
  for (route& each : world.routes) each.buffer_number = world.shared_buffer->number;
}

std::shared_ptr<shared_buffer> shared_buffer::reserve_for_series() {
  // Series run at the same time, so each may borrow areas, which every rank of the host maps.
  constexpr int most_series = 64;
  static constinit std::atomic<int> series = 0;  // It publishes nothing, so it is relaxed.
  shared_buffer* const taken =
      series.load(std::memory_order_relaxed) < most_series ? pool::instance().take() : nullptr;
  if (taken == nullptr) return nullptr;
  series.fetch_add(1, std::memory_order_relaxed);
  return {taken, [](shared_buffer* done) {
            pool::instance().retire(*done);
            series.fetch_sub(1, std::memory_order_relaxed);
          }};
}

buffer_name shared_buffer::name_for_series() const noexcept {
  static constinit std::uint32_t named = 0;
  return {number, ++named * context_id::first_free + 1};  // Context ids are even.
}

/// If the ranks of this host cannot share memory, the communicator gives its buffer back.
bool shared_buffer::attach_by_routes(comm_state& comm, const hierarchy& ranks) try {
  static auto& names = *new std::vector<buffer_name>;  // The lane guards it.
  names.clear();
  for (const int other : ranks.members[ranks.host_of[comm.rank]]) {
    names.push_back({comm.routes[other].buffer_number, comm.routes[other].context});
  }
  if (attach(comm, ranks, names)) return true;
  comm.shared_buffer.reset();
  return false;
} catch (const std::exception& problem) {
  comm.engine.end_job(problem);  // The other ranks could not learn of the failure.
}

bool shared_buffer::attach(const comm_state& comm, const hierarchy& ranks,
                           std::span<const buffer_name> names) {
  static const std::size_t most = std::min(setting{"MPIXX_BOARD_RANKS"}.number(), most_ranks);
  if (names.size() < 2 || names.size() > most || comm.engine.transports.network_only() ||
      std::ranges::count(names, 0U, &buffer_name::number) != 0) {
    return false;
  }
  const host_memory& memory = host_memory::of(comm.engine);
  first_position_ = ranks.host_around(comm.rank).first;
  members_.resize(names.size());
  for (std::size_t each = 0; const int other : ranks.members[ranks.host_of[comm.rank]]) {
    const int in_job = comm.local.member(other).rank;
    const buffer_name name = names[each++];
    members_[ranks.position_of[other] - first_position_] = {
        .block = &comm.engine.transports.local().control_block_of(in_job),
        .table = &memory.table_of(in_job),
        .use = name.use,
        .number = name.number};
  }
  comm_ = &comm;
  join(ranks, comm.rank);
  header_readers_.clear();
  for (const auto* side : {&below_, &above_}) {
    for (const neighbor& other : *side) header_readers_.push_back(&member_of(other.rank));
  }
  own_ = &member_of(rank);
  is_flat_ = ranks.is_flat();
  announce(0);
  // Pairs with the fence in `readers_have_finished`. A neighbour that gives up its first round
  // either sees this announcement and keeps its headers, or has cleared their stamps before they
  // are read.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  return true;
}

std::exception_ptr shared_buffer::obstacle() noexcept {
  fault_judge& faults = *comm_->engine.faults;
  const std::uint32_t context = comm_->context.value();
  const auto never_posts = [&](const neighbor& other) {
    return !has_posted(other) && faults.has_failed(comm_->local.member(other.rank));
  };
  return std::ranges::any_of(awaited_, never_posts) ? faults.obstacle_to_start(*comm_, context)
                                                    : faults.obstacle_to_finish(*comm_, context);
}

bool shared_buffer::abandon_if_obstructed() noexcept {
  if (comm_->engine.faults == nullptr || can_advance() || !(interruption_ = obstacle()))
    return false;
  // A neighbour may have yet to come, and nothing would then keep this header from being reused.
  if (round_ == 1) (*up_)[1].stamp.store(0, std::memory_order_relaxed);
  announce(buffer_table::closed);
  in_call_ = false;
  return true;
}

void shared_buffer::announce(std::uint32_t state) noexcept {
  // Pairs with the acquire in `readers_have_finished`.
  own_->table->finished[number].store(std::uint64_t{own_->use} << 32 | state,
                                      std::memory_order_release);
}

void shared_buffer::leave() {
  if (!is_abandoned()) announce(buffer_table::state_after(round_));
  in_call_ = false;
  if (std::exchange(suspended_caller_, nullptr) != nullptr) return;
  // A rank that always arrives last never waits, so it would otherwise never poll. Under --check,
  // the packets that have come explain a disagreement better.
  static constinit std::uint8_t calls = 0;
  if (++calls == 0 || ranks_disagreed()) comm_->engine.progress();
}

/// A member whose entry names another use has given its buffer back. If this rank has abandoned its
/// first round, the member may instead have yet to come. It will then read none of this rank's
/// headers, but a leader may have passed them on, so that it reads the areas.
///
/// A member that has only finished this rank's last call may start another, if this rank has left
/// that out because of a revocation or a failure. It then reads the headers, but not the areas.
bool shared_buffer::readers_have_finished(bool for_good) const noexcept {
  const bool has_leaders = !below_.empty() || header_readers_.size() + 1 != members_.size();
  const bool all_have_come = !(is_abandoned() && round_ == 1 && has_areas_ && has_leaders);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // Pairs with the fence in `attach`.
  const auto has_finished = [&](const member& other) {
    // Pairs with the release in `announce`.
    const std::uint64_t entry = other.table->finished[other.number].load(std::memory_order_acquire);
    const auto state = static_cast<std::uint32_t>(entry);
    const bool is_done =
        state == buffer_table::closed || (!for_good && state == buffer_table::state_after(round_));
    return (entry >> 32 == other.use ? is_done : all_have_come) || other.block->has_died;
  };
  if (has_areas_) return std::ranges::all_of(members_, has_finished);
  return std::ranges::all_of(header_readers_,
                             [&](const member* other) { return has_finished(*other); });
}

bool shared_buffer::take_areas() noexcept try {
  if (has_areas_) return true;
  const std::uint64_t offset = pool::instance().lend_areas(*this, host_memory::of(comm_->engine));
  // The call's first round publishes this store.
  own_->table->areas[number].store(offset, std::memory_order_relaxed);
  return true;
} catch (const std::exception&) {
  return false;
}

std::byte* shared_buffer::reach(int rank, std::size_t offset, std::size_t /*bytes*/,
                                access /*use*/) try {
  member& owner = member_of(rank);
  // The call's first round orders this load after the store in `take_areas`.
  const std::uint64_t now = owner.table->areas[owner.number].load(std::memory_order_relaxed);
  if (now != owner.areas_offset) [[unlikely]] {
    owner.areas = host_memory::of(comm_->engine).areas_at(now);
    owner.areas_offset = now;
  }
  return owner.areas + offset;
} catch (const std::exception& problem) {
  comm_->engine.end_job(problem);  // The other ranks could not learn of the failure.
}

shared_rounds::header_pair& shared_buffer::headers_of(int other, direction way) {
  return host_memory::of(comm_->engine)
      .headers_of(comm_->local.member(other).rank, member_of(other).number, way);
}

std::uint32_t shared_buffer::mark_of(int other) noexcept {
  const std::uint32_t use = member_of(other).use;
  return use / context_id::first_free * 8 + use % 2 * 4;
}

[[gnu::noinline]] void shared_buffer::await_headers() {
  comm_->engine.wait_for_neighbors(*this);
  if (comm_->engine.faults != nullptr && abandon_if_obstructed())
    std::rethrow_exception(interruption_);
}

bool shared_buffer::complete_round() {
  while (!advance()) {
    if (suspended_caller_ != nullptr) return false;
    await_headers();
  }
  return true;
}

void shared_buffer::resume_after_round(std::coroutine_handle<> rest) {
  suspended_caller_->resume_when_complete(rest);
  await_later();
}

void shared_buffer::await_later() noexcept try {
  comm_->engine.tasks.schedule_when(*this, *this);
} catch (const std::exception& problem) {
  comm_->engine.end_job(problem);  // The other ranks could not learn of the failure.
}

void shared_buffer::run() {
  advance() || abandon_if_obstructed() ? suspended_caller_->schedule_resumer() : await_later();
}

bool shared_buffer::try_short_round(const shared_call& call, const std::byte* data) {
  header& own = (*up_)[++round_ % 2];
  copy_run(own.payload.data(), data, call.bytes);
  own.post(stamp_for(mark_), call, verdict::agreed);
  awaited_ = above_;
  in_call_ = true;
  while (!can_advance()) await_headers();
  for (const neighbor& other : above_) {
    if (header_of(other).outcome != verdict::agreed || !header_of(other).is_for(call)) {
      --round_;
      return false;
    }
  }
  prefetch_for_write(next_payload());
  wake(above_);
  return true;
}

[[gnu::flatten]] bool shared_buffer::try_short_call(const description& what) {
  if (!is_flat_) return false;
  if (std::holds_alternative<barrier>(what)) {
    if (!try_short_round({shared_call::barrier}, nullptr)) return false;
    leave();
    return true;
  }
  const auto* const reducing = std::get_if<allreduce>(&what);
  if (reducing == nullptr) return false;
  const buffer& out = reducing->receive;
  const buffer& in = reducing->in_place ? out : reducing->send;
  const kernel combine = kernel_of({reducing->operation, in, out, true});
  if (combine == nullptr || in.size > payload_bytes) return false;
  std::array<std::byte, payload_bytes> own;  // NOLINT(*-member-init)
  copy_run(own.data(), in.first(), in.size);
  const auto operation = static_cast<std::uint8_t>(*reducing->operation.as_predefined());
  const std::size_t count = in.size / in.type->element_size;
  if (!try_short_round({.what = operation, .bytes = in.size}, own.data())) return false;
  const auto operand = [&](int from) { return from == rank ? own.data() : payload_of(from); };
  for (int from = 1; from <= std::ssize(above_); ++from) {
    combine(from == 1 ? operand(0) : out.first(), operand(from), out.first(), count);
  }
  leave();
  return true;
}

void shared_buffer::wake(std::span<const neighbor> readers) noexcept {
  for (const neighbor& other : readers) {
    control_block& block = *member_of(other.rank).block;
    if (block.asleep.anyone_listening()) [[unlikely]] {
      block.wake();
    }
  }
}

void shared_buffer::explain(wait_account& account) const {
  for (const neighbor& other : awaited_) {
    if (has_posted(other)) continue;
    account.for_process(comm_->local.member(other.rank),
                        "to take part on " + describe_communicator(comm_->context.value()));
  }
}

}  // namespace mpixx::detail::collective
