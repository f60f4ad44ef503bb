// The thread that keeps a rank's lifelines, and the conclusions that it draws.
#include "mpixx/core/boot/watch/rank_watch.hpp"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <utility>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/complaints.hpp"

namespace mpixx::detail {
namespace {

using namespace std::chrono_literals;
using clock = deadline::clock;
using kind = lifeline_note::kind;

/// A host that has fallen silent gets so many more calls, which fill `time_to_fence`.
constexpr int tries_after_silence = 8;
constexpr int tries_of_launcher = 3;
/// Past this many callers that have not proved themselves, the oldest is dropped.
constexpr std::size_t most_strangers = 64;
/// A port that takes so many calls in a row and hangs up on them has passed to another program.
constexpr int most_rejections = 16;

constinit std::atomic<rank_watch*> instance = nullptr;

std::uint32_t network_namespace() noexcept {
  struct stat status{};
  ::stat("/proc/thread-self/ns/net", &status);
  return static_cast<std::uint32_t>(status.st_ino);
}

ip_address own_address(const job& processes) {
  if (std::ssize(processes.local_ranks()) == processes.size()) {
    return chosen_address().value_or(parse_address("127.0.0.1").value_or(any_ipv4));
  }
  const std::vector<ip_address> all = outward_addresses();
  if (all.empty()) fail(errc::other, "{} has no IP address that leads to other hosts", host_name());
  return all.front();
}

}  // namespace

rank_watch::rank_watch(job& processes)
    : job_{processes},
      time_for_try_{time_to_fence(false) / tries_after_silence},
      own_{.address = {},
           .survives = processes.survives(),
           .network = network_namespace(),
           .password = {random_word(), random_word()},
           .answer = {random_word(), random_word()}},
      launcher_host_{parse_address(std::string{environment_value("SLURM_LAUNCH_NODE_IPADDR")})},
      roster_{processes.rank(), processes.size()} {
  make_room_for_descriptors(2 * std::bit_width(static_cast<unsigned>(job_.size())) + 8);
  try {
    listen();
  } catch (const error&) {
    if (job_.survives()) throw;
  }
  doorbell_ = descriptor{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  if (!doorbell_) fail_system("make an eventfd");
  job_.publish(record_key, {reinterpret_cast<const char*>(&own_), sizeof own_});
  // A child that kept the sockets would hide its parent's death. The mutex stays locked there.
  instance = this;
  ::pthread_atfork([] { instance != nullptr ? instance.load()->mutex_.lock() : void(); },
                   [] { instance != nullptr ? instance.load()->mutex_.unlock() : void(); },
                   [] { instance != nullptr ? instance.exchange(nullptr)->close_all() : void(); });
}

// The runtime keeps its job for ever, unless it has failed to start.
rank_watch::~rank_watch() {
  {
    const std::scoped_lock held{mutex_};
    passed_barrier_ = roster::last_barrier;
  }
  wake();
  thread_.join();
  instance = nullptr;
}

void rank_watch::listen() {
  const socket_address wanted{own_address(job_)};
  descriptor made = make_stream_socket(wanted.host.family());
  if (wanted.pass_to(::bind, made.get()) != 0 || ::listen(made.get(), SOMAXCONN) != 0) {
    fail_system("open the port by which other ranks watch this one");
  }
  own_.address = socket_address::of(made.get()).value_or(wanted);
  listener_ = std::move(made);
}

void rank_watch::start(std::function<void()> await_records) {
  thread_ = {"mpixx-watch", thread_role::passive,
             [this, wait = std::move(await_records)] { run(wait); }};
}

void rank_watch::await_lifelines() {
  std::unique_lock held{mutex_};
  changed_.wait(held, [&] { return has_begun_; });
  changed_.wait_for(held, 250ms, [&] { return calls_.empty(); });
}

void rank_watch::tell(const departure_handler& handler) {
  const std::scoped_lock held{mutex_};
  handler_ = handler;
  for (const lifeline_note& each : failures_) {
    for (int rank = each.rank; rank < each.rank + static_cast<int>(each.number); ++rank) {
      handler_({job_.id(), rank}, departure::failed);
    }
  }
}

void rank_watch::barrier() {
  std::unique_lock held{mutex_};
  if (own_barrier_ == roster::last_barrier) return;
  const std::uint32_t number = ++own_barrier_;
  wake();
  changed_.wait(held, [&] { return passed_barrier_ >= number; });
}

void rank_watch::leave() {
  {
    const std::scoped_lock held{mutex_};
    own_barrier_ = roster::last_barrier;
    if (!job_.survives()) passed_barrier_ = own_barrier_;
  }
  wake();
  thread_.join();
}

void rank_watch::abort(int status) noexcept try {
  const std::unique_lock held{mutex_, 1s};
  if (!held || !job_.survives()) return;
  for (lifeline& each : lifelines_) {
    if (each.other() >= 0) each.send({kind::aborted, 0, static_cast<std::uint32_t>(status)});
    each.flush();
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the others then see a death.
}

void rank_watch::wake() noexcept { ::eventfd_write(doorbell_.get(), 1); }

void rank_watch::close_all() noexcept {
  listener_ = {};
  lifelines_.clear();
  calls_.clear();
  launcher_call_.reset();
}

void rank_watch::run(const std::function<void()>& await_records) noexcept try {
  await_records();
  std::unique_lock held{mutex_};
  // PMI-1 answers no look-up during a later barrier.
  if (!job_.survives()) meet((job_.rank() + job_.size() - 1) % job_.size());
  for (;; sleep(held)) {
    accept_callers();
    serve_lifelines();
    make_lifelines();
    check_own_side();
    if (refusal_due_ && clock::now() >= *refusal_due_) {
      refusal_due_.reset();
      note_failures((job_.rank() + 1) % job_.size(), 1);
    }
    if (job_.survives()) pass_news_on();
    has_begun_ = true;
    changed_.notify_all();
    if (passed_barrier_ == roster::last_barrier) break;
  }
  for (lifeline& each : lifelines_) {
    if (!job_.survives() && each.other() >= 0) each.send({kind::left});
    each.flush();
  }
  close_all();
} catch (const std::exception& problem) {
  complain(&job_, problem.what());
  job_.abort(1);
}

void rank_watch::sleep(std::unique_lock<std::recursive_timed_mutex>& held) {
  const bool may_accept = clock::now() >= next_accept_;
  std::vector<pollfd> wanted{{doorbell_.get(), POLLIN, 0},
                             {may_accept ? listener_.get() : -1, POLLIN, 0}};
  deadline end =
      std::min(may_accept ? deadline::max() : next_accept_, refusal_due_.value_or(deadline::max()));
  const auto add = [&](const dialer& each) {
    wanted.push_back(each.awaited());
    end = std::min(end, each.next_try());
  };
  for (const lifeline& each : lifelines_) wanted.push_back(each.awaited());
  for (const auto& [rank, each] : calls_) add(each);
  if (launcher_call_) add(*launcher_call_);
  held.unlock();
  await_sockets(wanted, end);
  eventfd_t rings = 0;
  ::eventfd_read(doorbell_.get(), &rings);
  held.lock();
}

// Each host's part of the launcher has every record, so no look-up waits for another host.
rank_watch::acquaintance& rank_watch::meet(int rank) {
  if (const auto found = acquaintances_.find(rank); found != acquaintances_.end()) {
    return found->second;
  }
  const std::string bytes = job_.look_up(rank, record_key).value_or("");
  watch_record record;
  if (bytes.size() != sizeof record) fail(errc::other, "rank {} has published no address", rank);
  std::memcpy(&record, bytes.data(), sizeof record);
  if (record.survives != own_.survives) {
    fail(errc::arg,
         "MPIXX_SURVIVE is {} here, but {} for rank {}\n"
         "  have the launcher pass it to every host, as with mpirun -x MPIXX_SURVIVE",
         own_.survives, record.survives, rank);
  }
  const bool is_beside = std::ranges::binary_search(job_.local_ranks(), rank);
  const bool has_our_address = record.address.host == own_.address.host;
  const bool shares_network = is_beside && record.network == own_.network;
  if (job_.survives() && has_our_address && record.network != own_.network) {
    fail(errc::other,
         "rank {} cannot be watched: it has this rank's address {}, in another network\n"
         "  MPIXX_INTERFACE chooses the network that all ranks share",
         rank, to_text(own_.address.host));
  }
  return acquaintances_[rank] = {record, shares_network};
}

void rank_watch::call(int rank, bool has_been_silent) {
  const auto is_tied = [&](const lifeline& each) { return each.other() == rank; };
  if (roster_.has_failed(rank) || std::ranges::any_of(lifelines_, is_tied)) return;
  const socket_address& address = meet(rank).record.address;
  const auto tries = static_cast<int>(host_timeout() / time_for_try_);
  if (address.port == 0) return;
  calls_.try_emplace(rank, address, has_been_silent ? tries_after_silence : tries, time_for_try_);
}

void rank_watch::accept_callers() {
  const auto is_stranger = [](const lifeline& each) { return each.other() < 0; };
  // Each caller is read at least once before later ones can push it out.
  for (std::size_t each = 0; listener_ && each < most_strangers; ++each) {
    descriptor socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)};
    if (!socket) {
      if (errno != EAGAIN && errno != ECONNABORTED) next_accept_ = clock::now() + time_for_try_;
      return;
    }
    if (std::cmp_equal(std::ranges::count_if(lifelines_, is_stranger), most_strangers)) {
      lifelines_.erase(std::ranges::find_if(lifelines_, is_stranger));
    }
    lifelines_.emplace_back(std::move(socket), own_);
  }
}

void rank_watch::serve_lifelines() {
  for (lifeline& each : lifelines_) {
    const std::vector<lifeline_note> notes = each.receive();
    each.flush();
    if (!each.is_trusted()) continue;
    acquaintance& other = meet(each.other());
    other.has_answered = true;
    other.rejections = 0;
    for (const lifeline_note& note : notes) {
      if (!roster_.has_failed(each.other())) hear(each, note);
    }
  }
  for (auto each = lifelines_.begin(); each != lifelines_.end();) {
    if (each->condition() == lifeline::state::open) {
      ++each;
      continue;
    }
    const lifeline broken = std::move(*each);
    each = lifelines_.erase(each);
    if (broken.other() >= 0) drop(broken);
  }
}

void rank_watch::hear(const lifeline& from, const lifeline_note& note) {
  switch (note.what) {
    case kind::failed:
      return note_failures(note.rank, static_cast<int>(note.number));
    case kind::arrived:
      return roster_.note_arrival(from.other(), note.number);
    case kind::passed:
      passed_barrier_ = std::max(passed_barrier_, note.number);
      return;
    case kind::left:
      roster_.note_failure(from.other());  // That ends the watch, and is told to nobody.
      return;
    case kind::aborted:
      abort(static_cast<int>(note.number));
      exit_process(exit_status_of(static_cast<int>(note.number)), {});
  }
}

void rank_watch::drop(const lifeline& broken) {
  const bool is_silent = broken.condition() == lifeline::state::silent;
  if (!is_silent && !broken.is_trusted() && ++meet(broken.other()).rejections >= most_rejections) {
    return note_refusal(broken.other());
  }
  call(broken.other(), is_silent);
}

void rank_watch::make_lifelines() {
  if (!job_.survives() && !has_begun_) call((job_.rank() + 1) % job_.size(), false);
  // Each failure that a call shows may ask for another lifeline.
  for (std::size_t known = SIZE_MAX; std::exchange(known, failures_.size()) != failures_.size();) {
    if (job_.survives()) {
      for (const int rank : roster_.lifelines()) call(rank, false);
    }
    std::erase_if(calls_, [&](auto& each) {
      auto& [rank, calling] = each;
      if (roster_.has_failed(rank)) return true;
      const dialer::outcome outcome = calling.advance();
      if (outcome == dialer::outcome::connected) {
        lifelines_.emplace_back(calling.take_socket(), job_.rank(), rank, meet(rank).record);
      } else if (outcome == dialer::outcome::refused) {
        note_refusal(rank);
      } else if (outcome == dialer::outcome::silent) {
        note_lost_host(rank);
      }
      return outcome != dialer::outcome::pending;
    });
  }
}

// Any answer will do. The call goes to the port beside one that is known to be open to this host.
void rank_watch::check_own_side() {
  const auto is_in_doubt = [](const auto& each) {
    return each.second.tries_left() < tries_after_silence;
  };
  if (!job_.survives() || std::ranges::none_of(calls_, is_in_doubt)) {
    launcher_call_.reset();
    has_reached_launcher_ = false;
    return;
  }
  if (has_reached_launcher_) return;
  if (!launcher_call_) {
    const auto port = parse_integer<std::uint16_t>(environment_value("SLURM_SRUN_COMM_PORT"));
    socket_address to =
        launcher_host_ && port ? socket_address{*launcher_host_, *port} : meet(0).record.address;
    to.port ^= 1;
    launcher_call_.emplace(to, tries_of_launcher, time_for_try_);
  }
  const dialer::outcome outcome = launcher_call_->advance();
  if (outcome == dialer::outcome::pending) return;
  launcher_call_.reset();
  has_reached_launcher_ = outcome != dialer::outcome::silent;
  if (has_reached_launcher_) return;
  for (const int rank : job_.local_ranks()) failures_.push_back({kind::failed, rank, 1});
  exit_process(1, text("{} has been cut off from the rest of the job", host_name()));
}

void rank_watch::pass_news_on() {
  roster_.note_arrival(job_.rank(), own_barrier_);
  const std::optional<int> parent = roster_.parent();
  const std::uint32_t reached = roster_.barrier_reached();
  if (!parent) passed_barrier_ = std::max(passed_barrier_, reached);
  for (lifeline& each : lifelines_) {
    if (each.other() < 0) continue;
    while (each.failures_told < failures_.size()) each.send(failures_[each.failures_told++]);
    if (each.other() == parent && reached > each.arrival_told) {
      each.send({kind::arrived, 0, each.arrival_told = reached});
    }
    if (passed_barrier_ > each.passing_told) {
      each.send({kind::passed, 0, each.passing_told = passed_barrier_});
    }
    each.flush();
  }
  std::erase_if(lifelines_, [&](const lifeline& each) {
    return each.other() >= 0 && roster_.has_failed(each.other());
  });
}

void rank_watch::note_failures(int first, int count) {
  const std::size_t told = failures_.size();
  for (int rank = first; rank < first + count; ++rank) {
    if (rank == job_.rank()) {
      failures_.push_back({kind::failed, first, static_cast<std::uint32_t>(count)});
      exit_process(1, "the other ranks have given this one up, as they could not reach its host");
    }
    if (!roster_.note_failure(rank)) continue;
    const bool continues =
        failures_.size() > told &&
        failures_.back().rank + static_cast<int>(failures_.back().number) == rank;
    if (!continues) failures_.push_back({kind::failed, rank, 0});
    ++failures_.back().number;
    // A rank that has passed the last barrier may be gone before its news has come.
    if (handler_ && own_barrier_ != roster::last_barrier) {
      handler_({job_.id(), rank}, departure::failed);
    }
  }
}

void rank_watch::note_lost_host(int rank) {
  if (!job_.survives() && !meet(rank).has_answered) return;
  const int machine = job_.machine_of(rank);
  if (!job_.survives() || machine == job_.machine_of(job_.rank())) return note_failures(rank, 1);
  for (int first = 0, end = 0; first < job_.size(); first = end + 1) {
    for (end = first; end < job_.size() && job_.machine_of(end) == machine;) ++end;
    note_failures(first, end - first);
  }
}

// Where no barrier of ours keeps ranks together, a short program may end before the first call has
// come. This rank then leaves too, well within the time.
void rank_watch::note_refusal(int rank) {
  const acquaintance& other = meet(rank);
  if (job_.survives() || other.has_answered) return note_failures(rank, 1);
  if (other.is_beside) refusal_due_ = clock::now() + 3s;
}

void rank_watch::exit_process(int status, std::string_view reason) {
  pass_news_on();
  if (!reason.empty()) complain(&job_, reason);
  ::_exit(status);
}

}  // namespace mpixx::detail
