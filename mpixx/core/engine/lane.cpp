// Sets a lane up, finds its peers, and moves its packets.
#include "mpixx/core/engine/lane.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <thread>

#include "mpixx/comm/detail/job_ties.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/complaints.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/engine/helper.hpp"
#include "mpixx/core/engine/other_jobs.hpp"
#include "mpixx/core/engine/protocol/checked_send.hpp"
#include "mpixx/core/engine/protocol/receive.hpp"
#include "mpixx/core/net/fabric.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {
namespace {

/// Both ends must agree on their credit, so this is also what a process of another job gets.
constexpr std::size_t least_credit = 256 << 10;

std::size_t credit_for_each_of(int processes) {
  const std::size_t limit = setting{"MPIXX_UNEXPECTED_LIMIT"}.number();
  return std::max(std::min(limit, least_credit), limit / processes);
}

}  // namespace

lane* lane::current = nullptr;

// The network comes first, since it must have published its address when this rank is ready.
lane::lane(job& processes, packet_handler on_digest, bool together)
    : credit_per_peer{credit_for_each_of(processes.size())},
      job_{processes},
      self_{.job = processes.id(), .rank = processes.rank()},
      network_only_{setting{"MPIXX_TRANSPORT"}.one_of({"auto", "ofi"}) == "ofi"},
      job_needs_network_{processes.size() >
                         (network_only_ ? 1 : std::ssize(processes.local_ranks()))},
      has_network_{job_needs_network_},
      network_{job_needs_network_ ? open_fabric(processes, self_) : nullptr},
      local_{std::make_unique<shared_memory>(processes, self_, together)},
      lock_{local_->inside_mpi()},
      crowded_{local_->crowded()} {
  install_handlers();
  set_handler(packet_kind::digest, on_digest);
  if (job_needs_network_) {
    // Connections are made, and lingering packets sent, only while somebody polls.
    const std::scoped_lock held{*this};
    need_helper();
  }
}

lane::lane(lane& main, std::size_t number)
    : counts{&own_counts_},
      credit_per_peer{main.credit_per_peer},
      main_{&main},
      job_{main.job_},
      self_{main.self_},
      network_only_{main.network_only_},
      job_needs_network_{false},
      has_network_{false},
      local_{std::make_unique<shared_memory>(*main.local_, number)},
      lock_{local_->inside_mpi()},
      crowded_{main.crowded_},
      bit_{1U << number} {
  allow_threads();
  install_handlers();
}

void lane::install_handlers() {
  follow_settings([this] {
    eager_limit = setting{"MPIXX_EAGER_LIMIT"}.number();
    spin_time_ = std::chrono::microseconds{setting{"MPIXX_SPIN_MICROSECONDS"}.number()};
  });
  set_handler(packet_kind::more,
              [](peer& from, const packet_header&, std::span<const std::byte> piece) {
                from.note_more();
                from.receive_more(piece);
              });
  set_handler(packet_kind::receipt, checked_send::on_receipt);
  send_operation::install_handlers(*this);
  receive_operation::install_handlers(*this);
}

lane::~lane() = default;

bool lane::is_local(process_id other) const noexcept {
  return network_only_ ? other == self_ : local_->reaches(other);
}

bool lane::on_this_machine(process_id other) const noexcept { return local_->reaches(other); }

peer& lane::peer_of(process_id other) {
  if (other.job != self_.job) return other_jobs_->peer_of(other);
  if (!is_local(other) && network_ == nullptr) {
    fail(errc::other,
         "rank {} cannot be reached: this process is exiting, and has closed the network",
         other.rank);
  }
  return peer_on(is_local(other) ? local_->connect(other) : network_->connect(other));
}

peer& lane::adopt(link& path) {
  const std::size_t credit = path.other().job == self_.job ? credit_per_peer : least_credit;
  peer& made = *peers_.emplace_back(std::make_unique<peer>(*this, path, credit, peers_.size()));
  path.owner = &made;
  if (main_ == nullptr) instruments.peers.add();
  return made;
}

void lane::receive(link& from, const packet_header& header, std::span<const std::byte> payload) {
  if (header.kind < handlers_.size()) handlers_[header.kind](peer_on(from), header, payload);
}

void lane::note_backed_up(peer& other) {
  if (!std::exchange(other.listed_as_backed_up_, true)) backed_up_.push_back(&other);
  if (is_tied()) main_->backed_up_sides_ |= bit_;
}

void lane::note_awaited(peer& other) {
  other.listed_as_awaited_ = true;
  awaited_.push_back(&other);
}

bool lane::flush_backed_up() {
  bool any = false;
  // NOLINTNEXTLINE(modernize-loop-convert): what a flush completes may back up another peer.
  for (std::size_t each = 0; each < backed_up_.size(); ++each) any |= backed_up_[each]->flush();
  std::erase_if(backed_up_, [](peer* other) {
    other->listed_as_backed_up_ = other->backed_up();
    return !other->listed_as_backed_up_;
  });
  return any;
}

void lane::nudge_awaited_peers() {
  for_each_lane([](lane& each) {
    std::erase_if(each.awaited_, [](peer* other) {
      other->listed_as_awaited_ = other->expected_actions_ != 0;
      return !other->listed_as_awaited_;
    });
    for (peer* other : each.awaited_) other->path.nudge();
    for (peer* other : each.backed_up_) other->path.nudge();
  });
}

// Operations in flight point into callers' stacks and peers' memory, so none can be unwound.
void lane::end_job(const std::exception& problem) noexcept {
  // If a peer has died, the launcher's report of that is the one that helps.
  const auto* known = dynamic_cast<const error*>(&problem);
  if (known != nullptr && known->error_class() == errc::proc_aborted) {
    std::this_thread::sleep_for(std::chrono::seconds{1});
  }
  complain(&job_, dynamic_cast<const std::bad_alloc*>(&problem) != nullptr
                      ? "out of memory for arriving messages" + limit_behind(ENOMEM)
                      : problem.what());
  job_.abort(1);
  std::abort();
}

void lane::end_job_on(const std::exception_ptr& failure) noexcept {
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const std::exception& problem) {
    end_job(problem);
  }
}

void lane::start_helper() { helper_ = std::make_unique<helper>(*this); }

// Waking the helper for each receive would cost more than most transfers take.
void lane::expect_transfer() noexcept {
  constexpr int looks = 64;
  lane& main = main_ != nullptr ? *main_ : *this;
  if (main.looks_left_.load(std::memory_order_relaxed) == looks) return;
  if (main.looks_left_.exchange(looks, std::memory_order_relaxed) == 0) main.wake_helper();
}

bool lane::has_transfer_pending() const {
  bool pending = false;
  for_each_lane([&](const lane& each) {
    each.posted.for_each([&](const receive_operation& posted) { pending |= posted.is_watched; });
    for (const peer* other : each.awaited_) pending |= other->expected_actions_ != 0;
  });
  return pending;
}

void lane::add_watcher() {
  need_helper();
  watchers_.fetch_add(1, std::memory_order_relaxed);
}

void lane::wake_helper() const noexcept { local_->own_bell(listener::helper).ring(); }

void lane::wake_waiters() noexcept {
  if (lock_.biased()) return interrupt();
  const std::scoped_lock held{*this};  // Unlocking rouses the sleepers.
}

void lane::interrupt() const noexcept { local_->own_bell(listener::caller).ring(); }

void lane::serve_during(const std::function<void()>& blocking, thread_role role, wait_reason why) {
  std::exception_ptr failure;
  std::atomic<bool> done = false;
  const auto call = [&] {
    try {
      blocking();
    } catch (...) {
      failure = std::current_exception();
    }
    // Pairs with the acquire below.
    done.store(true, std::memory_order_release);
    wake_waiters();
  };
  library_thread caller{"mpixx-blocking", role, call};
  {
    const std::scoped_lock held{*this};
    wait_until([&] { return done.load(std::memory_order_acquire); }, why);
  }
  caller.join();
  if (failure) std::rethrow_exception(failure);
}

void lane::part_from_other_jobs() {
  const std::scoped_lock held{*this};
  if (other_jobs_) other_jobs_->say_farewell();
}

void lane::settle() {
  const std::scoped_lock held{*this};
  wait_until([&] {
    bool drained = true;
    for_each_lane([&](const lane& each) {
      for (const peer* other : each.backed_up_) {
        drained &= other->path.other().job != self_.job || other->path.may_be_gone();
      }
    });
    return drained;
  });
  // A ring keeps what was written to it, but a provider drops it when its process exits.
  if (!network_) return;
  network_->begin_settling();
  wait_until([&] { return network_->has_settled(); });
}

void lane::rest(bool for_good) {
  std::unique_ptr<helper> ending;
  const std::scoped_lock held{*this};
  resting_ = for_good;
  if (for_good) ending = std::move(helper_);
  local_->set_left(true);
}

void lane::resume() {
  const std::scoped_lock held{*this};
  // A communicator's side lane asks for a helper only once.
  if (std::exchange(resting_, false) && (network_ || !sides_.empty())) need_helper();
  local_->set_left(false);
  job_ties::set_ended(false);
  if (network_) network_->resume();
}

void lane::close() {
  const std::scoped_lock held{*this};
  for_each_lane([](lane& each) {
    each.backed_up_.clear();
    each.awaited_.clear();
  });
  backed_up_sides_ = 0;
  if (!door_attended_) sleeper_.reset();
  network_.reset();
}

}  // namespace mpixx::detail
