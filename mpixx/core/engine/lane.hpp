// A lane: the transports, peers and matching state that one thread owns at a time, and the loop
// that drives them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "mpixx/comm/detail/operation.hpp"
#include "mpixx/core/base/queue.hpp"
#include "mpixx/core/base/system/thread.hpp"
#include "mpixx/core/engine/lane_lock.hpp"
#include "mpixx/core/engine/protocol/matching.hpp"
#include "mpixx/core/engine/protocol/peer.hpp"
#include "mpixx/core/engine/wait_account.hpp"

namespace mpixx::detail {

class helper;
class job;
class other_jobs;
class receive_operation;
class shared_memory;
class sleeper;
class unexpected_message;

using packet_handler = void (*)(peer& from, const packet_header& header,
                                std::span<const std::byte> payload);

/// What other processes of this machine make true by writing to shared memory, with no packet.
class shared_condition {
 public:
  virtual bool holds() noexcept = 0;

 protected:
  ~shared_condition() = default;
};

/// Unless a member says otherwise, its caller holds the lane: `std::scoped_lock held{lane}`.
/// The lock is not recursive.
class lane final : packet_receiver {
 public:
  /// If `together`, it waits until every process of the job has a lane.
  lane(job& processes, packet_handler on_digest, bool together);
  lane(const lane&) = delete;
  lane& operator=(const lane&) = delete;
  ~lane();

  /// The process's main lane, once there is one. It is never destroyed.
  static lane* current;

  void lock() noexcept {
    if (main_ != nullptr) [[unlikely]] {
      return lock_side();
    }
    lock_.lock();
  }
  void unlock() noexcept {
    if (main_ != nullptr) [[unlikely]] {
      return unlock_side();
    }
    if (sleepers_ != 0 || !backed_up_.empty() || backed_up_sides_ != 0) [[unlikely]] {
      hand_over();
    }
    lock_.unlock();
  }

  // Side lanes carry only point-to-point messages on one machine: see side_lanes.cpp. No lane is
  // held for these three.
  /// After `allow_threads`.
  void open_side_lanes();
  /// From now on the main lane's lock guards this one, which completions that run tasks need.
  void tie_for_good() noexcept {
    if (main_ != nullptr) tie_side_for_good();
  }
  /// The same for all, and for those yet to be opened.
  static void tie_all_for_good();
  /// On this lane and its side lanes. Any thread may ask.
  [[nodiscard]] std::size_t count_posted() const noexcept;
  /// Counted from 1.
  [[nodiscard]] lane& side_lane(std::size_t number) const noexcept { return *sides_[number - 1]; }
  /// Shows `action` this lane and its side lanes, each while it is held.
  template <class Action>
  void for_each_lane(Action action) const {
    action(const_cast<lane&>(*this));
    for (const auto& side : sides_) {
      const std::scoped_lock held{side->lock_};
      action(*side);
    }
  }

  /// For MPI_THREAD_MULTIPLE. The lane is not held.
  void allow_threads() noexcept {
    lock_.end_bias();
    threads_allowed_.store(true, std::memory_order_relaxed);
  }
  [[nodiscard]] bool threads_allowed() const noexcept {
    return threads_allowed_.load(std::memory_order_relaxed);
  }

  [[nodiscard]] process_id self() const noexcept { return self_; }
  [[nodiscard]] shared_memory& local() const noexcept { return *local_; }
  /// Whether a process is of this job, and packets to it go through shared memory. The lane need
  /// not be held.
  [[nodiscard]] bool is_local(process_id other) const noexcept;
  /// The same but for MPIXX_TRANSPORT=ofi, under which such processes can still share a window.
  [[nodiscard]] bool on_this_machine(process_id other) const noexcept;
  /// Every process of the job has the same answer. The lane need not be held.
  [[nodiscard]] bool job_needs_network() const noexcept { return job_needs_network_; }
  /// Whether this machine has more ranks than cores. The lane need not be held.
  [[nodiscard]] bool crowded() const noexcept { return crowded_; }
  peer& peer_of(process_id other);
  void set_handler(packet_kind kind, packet_handler handler) noexcept {
    handlers_[static_cast<std::size_t>(kind)] = handler;
  }

  /// Drives all communication until `done()`, which is asked with the lane held. Other threads may
  /// take the lane meanwhile, and deferred tasks run. `why` is for a report of deadlock.
  template <class Condition>
  void wait_until(Condition done, wait_reason why = {}) {
    patience waited{why};
    while (!done()) step(waited);
    if (waited.has_tie) [[unlikely]] {
      untie();
    }
  }
  /// The same until an operation is done, which says why if it is not.
  template <class Operation>
  void wait_for(const Operation& awaited) {
    wait_until([&] { return awaited.done(); },
               [&](wait_account& account) { awaited.explain(account); });
  }
  /// The same for a condition that concerns several lanes. This is the main one.
  template <class Condition>
  void wait_on_all_until(Condition done, wait_reason why) {
    tie_sides(true);
    wait_until(done, why);
    tie_sides(false);
  }
  /// The same when the caller will go on to wait for `later` more operations.
  template <class Condition>
  void wait_for_first(std::size_t later, Condition done, wait_reason why) {
    constexpr std::size_t longest_burst = 32;
    packets_wanted = std::min({1 + later, posted.size(), longest_burst});
    wait_until(done, why);
    packets_wanted = 1;
  }
  /// The same for such a condition, which is also asked after this process has said that it sleeps.
  template <class... Arguments>
  void wait_for_neighbors(shared_condition& condition, const Arguments&... of_wait_until) {
    shared_conditions_.push_back(&condition);
    wait_until(of_wait_until...);
    std::erase(shared_conditions_, &condition);
  }
  /// Runs a call that blocks on a thread of its own, and drives communication meanwhile. The lane
  /// is not held.
  void serve_during(const std::function<void()>& blocking, thread_role role = thread_role::working,
                    wait_reason why = {});
  /// What a test call does: a bounded amount of work, and no waiting.
  void progress();
  /// Polls once and runs no task. False if nothing moved, or if a packet is being handled already.
  bool take_arrivals() noexcept { return !exchanging_ && exchange(); }
  /// Sends packets that a link holds back for company.
  void send_lingering() {
    if (network_ != nullptr) network_->send_lingering();
  }
  /// Whether there can be such packets. The lane need not be held.
  [[nodiscard]] bool has_network() const noexcept {
    return has_network_.load(std::memory_order_relaxed);
  }

  /// Runs a task soon, with the lane held, on a thread of the program. It must not wait or throw.
  void schedule(task& work) noexcept { scheduled_.push(work); }
  /// The same without the lane, so that it may call MPI or block on a file. It must not throw.
  void defer(task& work) noexcept { deferred_.push(work); }

  /// Starts the helper thread, which serves peers that wait for us while the program computes.
  void need_helper() {
    if (helper_ == nullptr && main_ == nullptr) [[unlikely]] {
      start_helper();
    }
  }
  /// Says that a large receive has started and that its caller may go and compute. The helper then
  /// looks at the lane now and then, until no such receive has started for a while.
  void expect_transfer() noexcept;
  /// While there are watchers, the helper takes every packet that the program's threads leave.
  /// `wake_helper` must follow.
  void add_watcher();
  void remove_watcher() noexcept { watchers_.fetch_sub(1, std::memory_order_relaxed); }
  /// Makes a waiting thread ask its condition again. Any thread may call this, without the lane.
  void interrupt() const noexcept;
  /// The same for every waiting thread. The lane is not held.
  void wake_waiters() noexcept;
  /// Makes the helper look at the lane now, for a new watcher. The lane is not held.
  void wake_helper() const noexcept;

  // The lane is not held for these.
  /// Returns when all that this process has sent would arrive even if it exited now.
  void settle();
  /// Shows other jobs that this process may exit. If `for_good`, it has said farewell to them, and
  /// the helper ends.
  void rest(bool for_good);
  /// Undoes `settle` and `rest`.
  void resume();
  /// Closes the network, in a process that rests and exits.
  void close();
  /// Returns when no process of another job needs this one.
  void part_from_other_jobs();

  /// Reports what cannot be thrown to a caller, and aborts. The lane need not be held.
  [[noreturn]] void end_job(const std::exception& problem) noexcept;
  /// The same if there is a failure, of a transfer that has no request to report it.
  void end_job_on(const std::exception_ptr& failure) noexcept;

  /// From now on another thread of the program may end a wait. This does not need the lane.
  void expect_threads() noexcept { threads_expected_ = true; }
  /// For a waiting thread: nothing, unless only a packet can move this process on.
  [[nodiscard]] std::optional<traffic_summary> standstill() const;
  void explain_awaited_peers(wait_account& account) const;

  wait_observer* observer = nullptr;
  posted_receives<receive_operation> posted;
  unexpected_messages<unexpected_message> unexpected;
  /// For probes that wait. It is told of each message that no receive has matched.
  void (*on_unexpected)(envelope key) noexcept = nullptr;
  /// The helper runs this when it leaves scheduled tasks, which are not its to run.
  task* on_stalled_tasks = nullptr;
  std::size_t eager_limit = 0;
  /// Where messages are counted. A side lane has a panel of its own until it is tied for good.
  instrument_panel* counts = &instruments;
  const std::size_t credit_per_peer;

 private:
  friend class helper;
  friend class other_jobs;
  friend class peer;
  using clock = std::chrono::steady_clock;

  /// How long a wait has gone without anything happening.
  struct patience {
    wait_reason why;
    std::uint32_t idle_polls = 0;
    bool begun = false;
    bool yielding = false;
    bool has_tie = false;
    clock::time_point since{};
    clock::duration next_nudge{};
    std::chrono::microseconds next_sleep{};
  };

  lane(lane& main, std::size_t number);
  void install_handlers();

  void receive(link& from, const packet_header& header,
               std::span<const std::byte> payload) override;
  peer& peer_on(link& path) {
    return path.owner != nullptr ? *static_cast<peer*>(path.owner) : adopt(path);
  }
  peer& adopt(link& path);
  void note_backed_up(peer& other);
  void note_awaited(peer& other);

  /// Moves packets both ways, and says whether any moved.
  bool exchange(bool on_all_sides = false) noexcept;
  bool flush_backed_up();
  bool poll();
  void run_deferred() noexcept;
  void step(patience& waited);
  void idle(patience& waited);
  void yield() noexcept;
  void note_yield(clock::time_point began, clock::time_point ended) noexcept;
  void hand_over() noexcept;
  bool await_room();
  [[nodiscard]] bool has_transfer_pending() const;
  void nudge_awaited_peers();
  bool prepare_to_sleep(listener who, wake_sources& sources);
  void sleep(patience& waited);
  void rouse_sleepers() noexcept;
  void start_helper();
  bool show_observer(clock::time_point since, clock::time_point now,
                     const wait_reason* why) noexcept;

  [[nodiscard]] bool is_tied() const noexcept { return ties_.load(std::memory_order_relaxed) != 0; }
  void lock_side() noexcept;
  void unlock_side() noexcept;
  void add_tie() noexcept;
  void tie_for_now() noexcept;
  void untie() noexcept;
  void tie_sides(bool tie) noexcept;
  void tie_side_for_good() noexcept;
  void tie_with_main_held() noexcept;
  bool exchange_on_sides(bool on_all) noexcept;
  void step_on_side(patience& waited);
  void progress_on_side();

  lane* const main_ = nullptr;  ///< Null in the main lane.
  job& job_;
  process_id self_;
  std::chrono::microseconds spin_time_{};
  bool network_only_;
  bool job_needs_network_;
  std::atomic<bool> has_network_;  ///< The same, or another job does.
  std::unique_ptr<transport> network_;
  std::unique_ptr<shared_memory> local_;
  lane_lock lock_;
  bool crowded_;
  bool resting_ = false;  ///< For good, so that no helper starts.
  std::atomic<bool> threads_allowed_ = false;
  bool exchanging_ = false;
  std::array<packet_handler, static_cast<std::size_t>(packet_kind::count)> handlers_{};
  queue<task> scheduled_;
  queue<task> deferred_;
  std::vector<peer*> backed_up_;
  std::vector<peer*> awaited_;
  std::vector<shared_condition*> shared_conditions_;
  std::vector<std::unique_ptr<peer>> peers_;
  std::uint32_t fruitless_tests_ = 0;
  clock::time_point no_yields_until_;
  clock::duration pause_in_yields_{};
  clock::time_point next_look_;
  std::atomic<bool> threads_expected_ = false;

  int sleepers_ = 0;            ///< Threads asleep that have not been roused.
  bool door_attended_ = false;  ///< One sleeper waits on the transports; the rest on `rousings_`.
  std::atomic<std::uint32_t> rousings_ = 0;
  std::unique_ptr<sleeper> sleeper_;
  std::atomic<int> watchers_ = 0;
  std::atomic<bool> backlog_left_ = false;  ///< Makes the helper watch until it finds none.
  std::atomic<int> looks_left_ = 0;         ///< See `expect_transfer`.
  std::unique_ptr<other_jobs> other_jobs_;
  std::unique_ptr<helper> helper_;

  std::vector<std::unique_ptr<lane>> sides_;
  std::atomic<bool> has_sides_ = false;  ///< From then on `sides_` does not change.
  std::uint32_t backed_up_sides_ = 0;    ///< By their bits.
  std::uint32_t polls_ = 0;
  std::uint16_t fruitful_polls_ = 0;
  bool side_in_use_ = false;  ///< A poll has met a thread on a side lane. The helper resets this.
  instrument_panel own_counts_;
  // The main lane reads these in every poll, so they are apart from what is often written.
  alignas(128) std::atomic<int> ties_ = 0;  ///< Changed with both locks held.
  std::atomic<const void*> last_user_ = nullptr;
  const std::uint32_t bit_ = 0;
};

}  // namespace mpixx::detail
