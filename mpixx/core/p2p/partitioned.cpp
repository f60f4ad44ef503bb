// Partitioned communication. A sender announces once how it divides its data, and under which tags.
// Each partition then travels as one message, so the sender never waits for an answer.
//
// The messages use the communicator's collective context, and set bits in the source field that no
// collective sets.
#include "mpixx/comm/detail/partitioned.hpp"

#include <algorithm>
#include <iterator>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "mpixx/comm/detail/blocks.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/comm/immediate.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/engine/protocol/self_owned.hpp"
#include "mpixx/core/p2p/addressing.hpp"
#include "mpixx/type/detail/copy.hpp"

namespace mpixx::detail {
namespace {

constexpr int data_mark = 2 << 28;
constexpr int announcement_mark = 3 << 28;

struct announcement {
  std::int64_t first_tag = 0;
  std::int64_t partitions = 0;
  std::size_t partition_size = 0;
};

/// Consecutive tags that no other live send of this process has. Freed tags are reused last.
class tag_range {
 public:
  explicit tag_range(std::int64_t count) {
    const std::scoped_lock held{all().mutex};
    std::int64_t start = first_gap(all().next, count + 1);
    if (start + count > INT32_MAX) start = first_gap(0, count + 1);
    if (start + count > INT32_MAX) {
      fail(errc::no_mem, "a process's partitioned sends can have {} partitions in all", INT32_MAX);
    }
    first_ = start;
    all().ends[start] = all().next = start + count + 1;
  }
  tag_range(const tag_range&) = delete;
  tag_range& operator=(const tag_range&) = delete;
  ~tag_range() {
    const std::scoped_lock held{all().mutex};
    all().ends.erase(first_);
  }

  [[nodiscard]] std::int64_t first() const noexcept { return first_; }

 private:
  struct live_ranges {
    std::mutex mutex;
    std::map<std::int64_t, std::int64_t> ends;
    std::int64_t next = 0;
  };

  static live_ranges& all() {
    static auto* const never_destroyed = new live_ranges;
    return *never_destroyed;
  }

  static std::int64_t first_gap(std::int64_t start, std::int64_t count) {
    const auto& ends = all().ends;
    for (auto later = ends.lower_bound(start); later != ends.end() && later->first < start + count;
         ++later) {
      start = later->second;
    }
    return start;
  }

  std::int64_t first_;
};

/// The state that a partitioned send and a partitioned receive have in common.
class partitioned_operation : public operation {
 public:
  /// Like a collective, a transfer cannot be cancelled, and needs the program's threads to advance.
  [[nodiscard]] bool is_collective() const noexcept override { return true; }

  void explain(wait_account& account) const override {
    if (other_ == proc_null) return;
    account.for_process(comm_->remote.member(other_), "to do its side of a partitioned transfer");
  }

  void check_partition(int partition) const {
    if (partition < 0 || partition >= partitions_) {
      fail(errc::arg, "invalid partition {}: the request has {}", partition, partitions_);
    }
  }

  void check() override {
    if (failure_) std::rethrow_exception(failure_);
  }

 protected:
  partitioned_operation(comm_state& comm, const buffer& first, int partitions, int other)
      : operation{&comm.engine},
        comm_{comm.shared_from_this()},
        type_{first.type->share()},
        data_{first},
        partitions_{partitions},
        other_{other} {
    // A failure is reported by the request, but a communicator that was never made is refused now.
    const auto obstacle =
        engine->faults != nullptr ? engine->faults->obstacle_to_use(comm.context.value()) : nullptr;
    if (obstacle && !is_fault(obstacle)) std::rethrow_exception(obstacle);
    if (std::int64_t bytes = 0; __builtin_mul_overflow(first.size, partitions, &bytes)) {
      fail(errc::count, "{} partitions of {} bytes overflow a 64-bit size", partitions, first.size);
    }
  }

  /// The request reports a failure or a revocation. Any other error ends the job.
  void note(const std::exception_ptr& failure) noexcept {
    engine->end_job_on(failure);
    if (failure) failure_ = failure;
  }

  void one_less_pending() noexcept {
    if (--pending_ == 0) complete();
  }

  std::shared_ptr<comm_state> comm_;
  std::shared_ptr<const type_state> type_;
  blocks data_;
  int partitions_;
  int other_;
  std::exception_ptr failure_;  ///< Every later transfer would fail too, so this is never cleared.
  std::int64_t pending_ = 0;    ///< Messages since the last start, plus one while it is starting.
};

class sending_side final : public partitioned_operation {
 public:
  /// The caller holds the lane.
  sending_side(comm_state& comm, const buffer& first, int partitions, int to, int tag)
      : partitioned_operation{comm, first, partitions, to}, tags_{partitions} {
    if (to == proc_null) return;
    if (first.size > engine->eager_limit) engine->helper.start();
    const route& path = comm.route_to(to);
    const envelope key{path.context + 1, announcement_mark | comm.rank, tag};
    const auto told =
        std::make_shared<announcement>(announcement{tags_.first(), partitions, first.size});
    const buffer bytes = buffer::of_bytes(told.get(), sizeof *told);
    auto message = make_self_owned<send_operation>([told](auto&) {}, *path.to, key, bytes, false);
    message->context = comm.context.value();
    message.release()->start();
    engine->add_fault_reviewer(review_all);
    const std::scoped_lock held{all().mutex};
    all().sides.insert(this);
  }
  sending_side(const sending_side&) = delete;
  sending_side& operator=(const sending_side&) = delete;
  ~sending_side() override {
    const std::scoped_lock held{all().mutex};
    all().sides.erase(this);
  }

  void start() override {
    ready_.assign(partitions_, false);
    pending_ = 1 + (other_ == proc_null ? 0 : std::int64_t{partitions_});
    has_given_up_ = false;
    if (engine->faults != nullptr && other_ != proc_null) give_up_if_obstructed();
    one_less_pending();
  }

  void explain(wait_account& account) const override {
    const auto unready = std::ranges::find(ready_, false);
    if (unready == ready_.end()) return partitioned_operation::explain(account);
    account.for_event(text("its partition {} to be marked ready", unready - ready_.begin()));
  }

  /// Sends a partition that has become ready. The caller holds the lane.
  void send(int partition) {
    if (ready_[partition]) fail(errc::arg, "partition {} is marked ready already", partition);
    ready_[partition] = true;
    if (other_ == proc_null || has_given_up_) return;
    const route& path = comm_->route_to(other_);
    const envelope key{path.context + 1, data_mark | comm_->rank,
                       static_cast<int>(tags_.first() + partition)};
    if (engine->faults != nullptr) {
      note(engine->faults->obstacle_to_reach(context, path.to->path.other()));
    }
    if (failure_ || try_send(*path.to, key, data_[partition])) return one_less_pending();
    const auto sent = [this](const send_operation& message) {
      note(message.failure);
      one_less_pending();
    };
    auto message = make_self_owned<send_operation>(sent, *path.to, key, data_[partition], false);
    message->context = context;
    message.release()->start();
  }

 private:
  struct live_sides {
    std::mutex mutex;
    std::set<sending_side*> sides;
  };

  static live_sides& all() {
    static auto* const never_destroyed = new live_sides;
    return *never_destroyed;
  }

  /// No other thread can free a side that is pending, since the lane is held.
  static void review_all() {
    std::vector<sending_side*> pending;
    {
      const std::scoped_lock held{all().mutex};
      std::ranges::copy_if(all().sides, std::back_inserter(pending),
                           [](const sending_side* each) { return each->pending_ != 0; });
    }
    for (sending_side* each : pending) {
      ++each->pending_;
      each->give_up_if_obstructed();
      each->one_less_pending();
    }
  }

  /// Stops waiting for the partitions that are not ready.
  void give_up_if_obstructed() {
    const auto obstacle = engine->faults->obstacle_to_reach(context, comm_->remote.member(other_));
    const auto unready = std::ranges::count(ready_, false);
    if (!obstacle || unready == 0 || std::exchange(has_given_up_, true)) return;
    note(obstacle);
    pending_ -= unready;
  }

  bool has_given_up_ = false;
  tag_range tags_;
  std::vector<bool> ready_;
};

/// Receives the sender's announcement. It outlives a request that is freed before the announcement
/// arrives, so that later requests still pair up in order.
struct announcement_receive final : receive_operation, completion_handler {
  announcement_receive(lane& engine, const envelope& pattern)
      : receive_operation{engine, pattern, buffer::of_bytes(&heard, sizeof heard)} {
    handler = this;
  }

  void completed(operation& /*finished*/) noexcept override {
    arrived = true;
    if (waiting != nullptr) engine->tasks.schedule(*waiting);
    if (orphaned) delete this;
  }

  announcement heard;
  task* waiting = nullptr;
  bool arrived = false;
  bool orphaned = false;
};

class receiving_side final : public partitioned_operation, task {
 public:
  /// The caller holds the lane.
  receiving_side(comm_state& comm, const buffer& first, int partitions, int from, int tag)
      : partitioned_operation{comm, first, partitions, from},
        whole_{data_.run(0, partitions)},
        tag_{tag} {
    if (from == proc_null) return;
    sender_ = std::make_unique<announcement_receive>(
        *engine, envelope{comm.context.value() + 1, announcement_mark | from, tag});
    sender_->start();
  }

  void start() override {
    arrived_.clear();
    if (other_ == proc_null) {
      outcome = nothing_received;
      complete();
    } else if (sender_->arrived) {
      run();
    } else {
      sender_->waiting = this;
    }
  }

  void check() override {
    partitioned_operation::check();
    if (other_ != proc_null && sent_size() > whole_.size) {
      fail(errc::truncate,
           "message truncated: rank {}'s partitions have {} bytes, and the receive has room for {}",
           other_, sent_size(), whole_.size);
    }
  }

  void retire() override {
    const std::scoped_lock held{*engine};
    if (sender_ && !sender_->arrived) sender_.release()->orphaned = true;
  }

  /// Whether all of a receiver's partition has arrived. The caller holds the lane.
  [[nodiscard]] bool has(int partition) const {
    if (failure_) std::rethrow_exception(failure_);
    if (done()) return true;
    const std::size_t size = data_[0].size;
    const std::size_t end = std::min((partition + 1) * size, sent_size());
    if (arrived_.empty() || partition * size >= end) return false;
    const std::size_t theirs = sender_->heard.partition_size;
    return std::all_of(arrived_.begin() + partition * size / theirs,
                       arrived_.begin() + (end - 1) / theirs + 1, std::identity{});
  }

 private:
  [[nodiscard]] std::size_t sent_size() const noexcept {
    return sender_->heard.partitions * sender_->heard.partition_size;
  }

  [[nodiscard]] envelope pattern_of(std::int64_t index) const noexcept {
    return {comm_->context.value() + 1, data_mark | other_,
            static_cast<int>(sender_->heard.first_tag + index)};
  }

  void run() override {
    note(sender_->failure);
    const std::int64_t messages = failure_ ? 0 : sender_->heard.partitions;
    outcome = {.source = other_, .tag = tag_, .bytes = std::min(sent_size(), whole_.size)};
    arrived_.assign(messages, false);
    pending_ = messages + 1;
    for (std::int64_t index = 0; index < messages; ++index) receive_partition(index);
    one_less_pending();
  }

  /// Posts the receive for one of the sender's partitions.
  void receive_partition(std::int64_t index) {
    std::vector<std::byte> staged;
    const buffer target = place_of(index, staged);
    auto arrived = [this, index, staged = std::move(staged)](const receive_operation& message) {
      note(message.failure);
      try {
        if (!staged.empty() && !message.failure)
          unpack(staged, whole_, index * sender_->heard.partition_size);
      } catch (const std::exception& problem) {
        engine->end_job(problem);
      }
      arrived_[index] = true;
      one_less_pending();
    };
    auto message =
        make_self_owned<receive_operation>(std::move(arrived), *engine, pattern_of(index), target);
    message.release()->start();
  }

  /// Where a sender's partition is received. One that ends inside a receiver's element is staged.
  buffer place_of(std::int64_t index, std::vector<std::byte>& staged) const {
    const std::size_t theirs = sender_->heard.partition_size;
    const std::size_t start = std::min(index * theirs, whole_.size);
    const std::size_t size = std::min(theirs, whole_.size - start);
    if (size == 0) return {};
    if (whole_.is_host_run()) return buffer::of_bytes(whole_.first() + start, size);
    const auto element = static_cast<std::size_t>(type_->size);
    if (theirs % element == 0) {
      const auto skipped = static_cast<std::int64_t>(start / element);
      return {displaced(whole_.base, skipped * type_->extent),
              static_cast<std::int64_t>(size / element), *type_};
    }
    staged.resize(size);
    return buffer::of_bytes(staged.data(), size);
  }

  buffer whole_;
  int tag_;
  std::unique_ptr<announcement_receive> sender_;
  std::vector<bool> arrived_;  ///< For each sender's partition; empty until they are announced.
};

sending_side& started_send(const request& sending) {
  auto* const side = dynamic_cast<sending_side*>(sending.state());
  if (side == nullptr) fail(errc::request, "the request is not from MPI_Psend_init");
  if (side->active) return *side;
  side->check();  // A failure ends the request without waiting for the partitions.
  fail(errc::request, "the request is not active\n  call MPI_Start first");
}

}  // namespace

request partitioned_send(comm_state& comm, const buffer& first, int partitions, int to, int tag) {
  check_destination(comm, to, tag);
  const std::scoped_lock held{comm.engine};
  return persistent_request(comm, std::make_unique<sending_side>(comm, first, partitions, to, tag));
}

request partitioned_receive(comm_state& comm, const buffer& first, int partitions, int from,
                            int tag) {
  if (from == any_source) fail(errc::rank, "a partitioned receive cannot use MPI_ANY_SOURCE");
  if (check_source(comm, from, tag) && tag == any_tag) {
    fail(errc::tag, "a partitioned receive cannot use MPI_ANY_TAG");
  }
  const std::scoped_lock held{comm.engine};
  return persistent_request(comm,
                            std::make_unique<receiving_side>(comm, first, partitions, from, tag));
}

void mark_ready(const request& sending, int low, int high) {
  sending_side& side = started_send(sending);
  side.check_partition(low);
  side.check_partition(high);
  if (low > high) fail(errc::arg, "the range of partitions from {} to {} is empty", low, high);
  const std::scoped_lock held{*side.engine};
  for (int partition = low; partition <= high; ++partition) side.send(partition);
}

void mark_ready(const request& sending, std::span<const int> partitions) {
  sending_side& side = started_send(sending);
  for (const int partition : partitions) side.check_partition(partition);
  const std::scoped_lock held{*side.engine};
  for (const int partition : partitions) side.send(partition);
}

bool has_arrived(const request& receiving, int partition) {
  const auto* const side = dynamic_cast<const receiving_side*>(receiving.state());
  if (side == nullptr) fail(errc::request, "the request is not from MPI_Precv_init");
  side->check_partition(partition);
  if (!side->active) return true;
  const std::scoped_lock held{*side->engine};
  if (!side->has(partition)) side->engine->progress();
  return side->has(partition);
}

}  // namespace mpixx::detail
