// Starts a job's ranks, serves their requests, and ends them all when one fails, or else tells
// the survivors.
#include "launch/starting/supervisor.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <asio/io_context.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <csignal>
#include <cstdio>

#include "launch/drop_in/drop_in.hpp"
#include "launch/hosts/remote_hosts.hpp"
#include "launch/output/output_relay.hpp"
#include "launch/output/terminal_relay.hpp"
#include "launch/placement/host_share.hpp"
#include "launch/placement/placement.hpp"
#include "launch/reports/choices.hpp"
#include "launch/reports/death_toll.hpp"
#include "launch/reports/monitor.hpp"
#include "launch/starting/local_ranks.hpp"
#include "launch/starting/mpir.hpp"
#include "launch/starting/pmi_server.hpp"
#include "launch/starting/related_jobs.hpp"
#include "launch/starting/signals.hpp"
#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::launch {
namespace {

using namespace std::chrono_literals;
using detail::text;
using fate = detail::bulletin::fate;
using stage = pmi_server::stage;

/// After a failure the others run on briefly, because it is often another rank that prints why.
constexpr auto time_to_explain = 150ms;
constexpr auto time_to_clean_up = 400ms;
/// Output is awaited for this long from processes that the ranks left running.
constexpr auto time_for_stragglers = 1s;

class supervisor final : rank_listener, related_listener {
 public:
  supervisor(const job_request& request, host_starter& hosts)
      : request_{request},
        has_agent_here_{hosts.has_agent_here()},
        server_{request.program_numbers(), request.host_of_rank,
                [this](int rank, const std::string& line) { reply(rank, line); },
                [this](int run, std::string_view table) { on_all_ready(run, table); },
                request.survives},
        output_{request},
        local_{events_, *this, output_},
        remote_{events_, *this, output_, request, hosts},
        unread_(request.size(), ""),
        running_{request.size()} {}

  int run() {
    if (!has_agent_here_) local_.start(remote_.share_for(""), input_.source());
    // Threads start last: the kernel is slow to grow a table of descriptors that they share.
    output_.start();
    if (request_.input_rank >= 0 && is_local(request_.input_rank)) input_.start();
    remote_.start();
    related_.start();
    events_.run();
    report_to_parent();
    return status_.value_or(toll_.status());
  }

 private:
  /// In a job that survives failures, deaths and a failure to start leave the parents' status
  /// alone.
  void report_to_parent() {
    std::optional<std::string> failure;
    if (is_cut_short()) failure = cause_;
    if (!request_.survives)
      return related_.report(status_.value_or(0), failure, false, toll_.as_fields());
    if (!toll_.first_cause().empty()) failure = toll_.first_cause();
    const bool has_died = (status_ ? is_stranded_ : failure.has_value()) && !has_shunned_mpi_;
    related_.report(is_stranded_ || has_not_started_ ? 0 : status_.value_or(0), failure, has_died,
                    toll_.as_fields());
  }

  [[nodiscard]] bool is_cut_short() const { return ending_ || ending_signal_ != 0; }
  [[nodiscard]] bool is_on_this_machine(int rank) const {
    return request_.host_names[request_.host_of_rank[rank]].empty();
  }
  /// Says whether a rank is our own child, and not an agent's.
  [[nodiscard]] bool is_local(int rank) const {
    return is_on_this_machine(rank) && !has_agent_here_;
  }

  void on_all_ready(int run, std::string_view table) {
    // A rank that has ended between two programs of a script has failed for the second.
    std::vector<detail::notice> news;
    for (int rank = 0; request_.survives && rank < request_.size(); ++rank) {
      if (server_.has_exited(rank) && server_.has_finalized(rank) && server_.run_of(rank) < run) {
        news.push_back({{0, rank}, detail::notice::kind::own_rank_failed});
      }
    }
    if (!news.empty()) on_news(news);
    monitor_.note_all_ready();
    if (table.empty()) return;
    local_.share_table(run, table);
    remote_.share_table(run, table);
  }

  void on_start(int rank, pid_t process, const std::string& executable) override {
    processes_.add(rank, request_.host_name_of(rank), executable, process);
  }

  void on_bytes(int rank, std::string_view bytes) override try {
    if (!unread_[rank]) return;
    std::string& unread = *unread_[rank];
    unread += bytes;
    for (std::size_t end = 0; (end = unread.find('\n')) != std::string::npos;) {
      const detail::pmi_message request{unread.substr(0, end)};
      unread.erase(0, end + 1);
      const std::string_view command = request.at("cmd");
      if (command == "abort") return on_abort(rank, request.number("exitcode"));
      if (command == "stranded") {
        stranded_.insert(rank);
        continue;
      }
      if (command == "init" && request_.survives && is_in_mpi(rank)) {
        return on_program_end(rank, server_.run_of(rank));
      }
      if (!warned_of_library_ && pmi_server::is_from_other_library(request)) {
        warned_of_library_ = true;
        std::fputs(other_library_warning(request_, who(rank)).c_str(), stderr);
      }
      const auto answer = [this, rank](const std::string& line) { reply(rank, line + '\n'); };
      if (monitor_.serve(rank, request) || related_.serve(request, answer)) continue;
      server_.serve(rank, request);
      related_.post(rank, server_.has_finalized(rank) ? fate::left : fate::running);
    }
    if (unread.size() > detail::longest_pmi_line) detail::fail(errc::other, "a line has no end");
    check_for_early_exit();
  } catch (const error& problem) {
    hang_up(rank);
    fail_job(
        1, text("{} wrote what mpiexec cannot serve to its PMI_FD: {}", who(rank), problem.what()));
  }

  void reply(int rank, const std::string& line) {
    is_local(rank) ? local_.send(rank, line) : remote_.send(rank, line);
  }

  void hang_up(int rank) {
    unread_[rank].reset();
    reply(rank, "");
  }

  [[nodiscard]] std::string who(int rank) const {
    if (is_on_this_machine(rank)) return text("rank {}", rank);
    return text("rank {} on {}", rank, request_.host_names[request_.host_of_rank[rank]]);
  }

  void on_abort(int rank, int code) {
    hang_up(rank);
    if (!status_) aborted_ = !request_.survives;
    // The failure of other processes has ended this job. Its parents may well recover from that.
    if (!status_ && request_.spawned && stranded_.contains(rank)) is_stranded_ = true;
    fail_job(detail::exit_status_of(code),
             text("{} aborted the job with code {}", who(rank), code));
  }

  void on_parent_end() override { fail_job(1, "the process that spawned it has ended"); }

  void on_news(std::span<const detail::notice> news) override {
    if (ending_) return;  // The ranks should not begin to recover, only to be killed.
    remote_.tell(news);
    local_.tell(news);
  }

  void on_ward_end(int ranks, const detail::pmi_message* last_line) override {
    if (last_line != nullptr) {
      toll_.add_spawned_job(*last_line);
      const int status = last_line->number("status");
      if (status != 0) record_failure(status, text("a spawned job ended with status {}", status));
    } else if (is_cut_short()) {
      record_failure(128 + SIGKILL, "");
    } else {
      toll_.add_lost_job(ranks);
    }
    finish_if_done();
  }

  void on_signal(int number) {
    if (number == SIGCHLD) return local_.reap();
    on_guardian_signal(number);
    if (number == SIGTSTP) std::raise(SIGSTOP);
  }

  void on_guardian_signal(int number) override {
    signal_ranks(number);
    if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) {
      on_request_to_end(number);
    }
  }

  void on_request_to_end(int number) {
    const bool repeated = std::exchange(ending_signal_, number) != 0;
    // Every rank has ended, so the job is waiting only for a reader of its output.
    if (is_finishing_) return after(time_for_stragglers, [this] { give_up_on_output(); });
    if (repeated && number == SIGINT) return signal_ranks(SIGKILL);
    if (!repeated && !ending_) after(request_.grace, [this] { signal_ranks(SIGKILL); });
  }

  void signal_ranks(int number) {
    local_.signal(number);
    remote_.signal(number);
    related_.signal_wards(number);
  }

  void on_end(int rank, int how) override {
    statuses_[rank] = std::to_string(WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how));
    if (!request_.survives) {
      WIFSIGNALED(how) ? on_killed(rank, WTERMSIG(how)) : on_exit(rank, WEXITSTATUS(how));
    } else if (!server_.has_exited(rank)) {
      WIFSIGNALED(how)
      ? note_deaths({&rank, 1}, 128 + WTERMSIG(how), describe_kill(rank, WTERMSIG(how)))
      : judge_exit(rank, WEXITSTATUS(how));
    }
    take_leave_of({&rank, 1});
    --running_;
    finish_if_done();
  }

  void on_program_end(int rank, int run) override {
    if (ending_ || run != server_.run_of(rank)) return;
    if (server_.has_finalized(rank) || server_.has_exited(rank)) return;
    hang_up(rank);
    note_deaths({&rank, 1}, 1, "ended without calling MPI_Finalize");
    take_leave_of({&rank, 1});
  }

  void on_host_lost(std::span<const int> ranks, int status, const std::string& why) override {
    const int host = request_.host_of_rank[ranks.front()];
    const std::string name = request_.host_name_of(ranks.front());
    if (request_.survives) {
      std::vector<int> alive{ranks.begin(), ranks.end()};
      std::erase_if(alive, [this](int rank) { return server_.has_exited(rank); });
      note_deaths(alive, status, text("was lost with the host {}: {}", name, why));
    } else {
      overrule_abort();
      const std::string more = ranks.size() > 1 ? text(" and {} more", ranks.size() - 1) : "";
      fail_job(status,
               text("lost the host {}, with rank {}{}: {}", name, ranks.front(), more, why));
    }
    take_leave_of(ranks);
    // The mpiexec of a spawned job runs beside its spawner, and writes through that host's agent.
    related_.drop_wards([&](int spawner) { return request_.host_of_rank.at(spawner) == host; });
    running_ -= std::ssize(ranks);
    finish_if_done();
  }

  void on_start_failure(std::span<const int> ranks, int status, const std::string& cause) override {
    overrule_abort();
    has_not_started_ = true;
    fail_job(status, cause);
    running_ -= std::ssize(ranks);
    finish_if_done();
  }

  [[nodiscard]] bool is_in_mpi(int rank) const {
    const stage reached = server_.stage_of(rank);
    return reached == stage::joined || reached == stage::in_barrier;
  }

  /// Counts an exit in a job that survives failures.
  void judge_exit(int rank, int status) {
    if (server_.stage_of(rank) == stage::left && status == 0) return toll_.note_finish();
    if (server_.stage_of(rank) == stage::left) {
      return record_failure(status, text("{} exited with status {}", who(rank), status));
    }
    const bool has_joined = server_.stage_of(rank) != stage::started;
    has_shunned_mpi_ = has_shunned_mpi_ || (!has_joined && !ending_);
    // Only at the end is it known whether the job uses MPI at all.
    if (!has_joined && status == 0) return strangers_.push_back(rank);
    note_deaths({&rank, 1}, std::max(status, 1),
                text("exited with status {} without calling {}", status,
                     has_joined ? "MPI_Finalize" : "MPI_Init"));
  }

  void note_deaths(std::span<const int> ranks, int status, const std::string& end) {
    if (ranks.empty()) return;
    if (ending_signal_ != 0) return record_failure(status, "");
    if (!ending_) return toll_.note_deaths(ranks, status, end);
    if (is_stranded_) toll_.note_deaths(ranks, 1, "was ended after another process had failed");
  }

  /// Tells those who may wait for ranks that have gone: other jobs, and the survivors.
  void take_leave_of(std::span<const int> ranks) {
    std::vector<detail::notice> news;
    for (const int rank : ranks) {
      if (server_.has_finalized(rank)) continue;
      related_.post(rank, fate::failed);
      if (!server_.has_exited(rank))
        news.push_back({{0, rank}, detail::notice::kind::own_rank_failed});
    }
    if (!request_.survives || ending_) return;
    // The notices come before any inquiry, and before the end of any barrier.
    if (!news.empty()) on_news(news);
    for (const int rank : ranks) {
      if (!server_.has_exited(rank)) note_exit(rank);
    }
  }

  void note_exit(int rank) {
    unread_[rank].reset();  // A process that the rank has left running does not speak for it.
    server_.note_exit(rank);
    monitor_.note_exit(rank);
  }

  /// Lets a rank's death replace an abort as the cause of failure: its peers may notice the death,
  /// and abort, before mpiexec hears of it.
  void overrule_abort() {
    if (aborted_ && !terminating_) {
      aborted_ = false;
      status_.reset();
    }
  }

  void on_killed(int rank, int number) {
    overrule_abort();
    fail_job(128 + number, text("{} {}", who(rank), describe_kill(rank, number)));
  }

  [[nodiscard]] std::string describe_kill(int rank, int number) const {
    return text("was killed by {}{}", describe_signal(number),
                number == SIGKILL && is_local(rank) ? memory_note() : "");
  }

  [[nodiscard]] std::string memory_note() const {
    if (status_ || detail::cgroup_memory_kills() == memory_kills_at_start_) return "";
    const auto limit = detail::cgroup_memory_limit();
    return limit ? text(": the job's cgroup has reached its memory limit of {} MiB",
                        limit->bytes >> 20)
                 : ": the kernel has run out of memory";
  }

  void on_exit(int rank, int status) {
    const stage reached = server_.stage_of(rank);
    if (is_in_mpi(rank)) {
      fail_job(std::max(status, 1),
               text("{} exited with status {} without calling MPI_Finalize", who(rank), status));
    } else if (status != 0) {
      record_failure(status, text("{} exited with status {}", who(rank), status));
      // After MPI_Finalize nobody waits for this rank, and others may still be writing results.
      if (reached != stage::left) end_job();
    }
    note_exit(rank);
    check_for_early_exit();
  }

  void check_for_early_exit() {
    if (const auto gone = server_.exited_while_awaited()) {
      fail_job(1, text("{} has exited, but other ranks wait for it to call MPI_Init", who(*gone)));
    }
  }

  void fail_job(int status, const std::string& cause) {
    record_failure(status, cause);
    end_job();
  }

  /// The first failure counts. Later ones are mostly its effects.
  void record_failure(int status, const std::string& cause) {
    if (status_) return;
    status_ = ending_signal_ != 0 && status > 128 ? 128 + ending_signal_ : status;
    cause_ = ending_signal_ != 0 ? "the job ended on " + describe_signal(ending_signal_) : cause;
    // The signal came from the parent's launcher, which reports it.
    if (request_.spawned && (ending_signal_ != 0 || is_stranded_)) return;
    report_ += text("{}{}\n", prefix(), cause_);
  }

  [[nodiscard]] std::string prefix() const {
    return request_.spawned ? "mpiexec: in a spawned job, " : "mpiexec: ";
  }

  void end_job() {
    // After a signal the ranks are ending already, and have their time of grace.
    if (ending_signal_ != 0 || std::exchange(ending_, true)) return;
    after(time_to_explain, [this] {
      terminating_ = true;
      signal_ranks(SIGTERM);
      after(time_to_clean_up, [this] { signal_ranks(SIGKILL); });
    });
  }

  void finish_if_done() {
    if (running_ != 0 || related_.has_wards() || std::exchange(is_finishing_, true)) return;
    const bool cut_short = is_cut_short();
    if (cut_short) local_.cut_lifeline();
    timer_.cancel();
    if (ending_signal_ != 0) after(time_for_stragglers, [this] { give_up_on_output(); });
    const std::chrono::milliseconds linger = status_ ? time_to_explain : time_for_stragglers;
    for (int rank = 0; rank < request_.size() && !strangers_.empty(); ++rank) {
      if (server_.run_of(rank) == 0) continue;
      toll_.note_deaths(std::exchange(strangers_, {}), 1, "exited without calling MPI_Init");
    }
    if (!related_.has_guardian()) report_ += toll_.report(prefix());
    if (request_.reports_statuses) {
      report_ +=
          text("mpiexec: the ranks' exit statuses are {}\n", detail::join_with(statuses_, ","));
    }
    remote_.finish(linger, cut_short);
    output_.finish(linger, monitor_.findings() + report_, [this](bool lost_output) {
      asio::post(events_, [this, lost_output] {
        if (lost_output && !status_) status_ = 1;
        events_.stop();
      });
    });
  }

  /// The relay's thread is stuck in a write, and cannot be joined.
  [[noreturn]] void give_up_on_output() const { ::_exit(status_.value_or(128 + ending_signal_)); }

  /// Schedules an action in place of any that was scheduled before.
  void after(std::chrono::milliseconds delay, std::function<void()> action) {
    timer_.expires_after(delay);
    timer_.async_wait([action = std::move(action)](std::error_code cancelled) {
      if (!cancelled) action();
    });
  }

  const job_request& request_;
  bool has_agent_here_;
  asio::io_context events_{1};
  signal_watch signals_{events_, [this](int number) { on_signal(number); }};
  asio::steady_timer timer_{events_};
  pmi_server server_;
  monitor monitor_{events_, request_, server_,
                   [this](int rank, const std::string& line) { reply(rank, line); },
                   [this](int status, const std::string& cause) {
                     if (!is_finishing_) fail_job(status, cause);
                   }};
  related_jobs related_{events_, *this, request_};
  output_relay output_;
  terminal_relay input_;
  local_ranks local_;
  remote_hosts remote_;
  /// This holds each rank's incomplete line, and nothing once its connection is closed.
  std::vector<std::optional<std::string>> unread_;
  int running_;
  process_table processes_{request_.size()};
  std::vector<std::string> statuses_ = std::vector<std::string>(request_.size(), "unknown");
  bool warned_of_library_ = request_.knows_of_other_library;
  std::uint64_t memory_kills_at_start_ = detail::cgroup_memory_kills();

  death_toll toll_{static_cast<std::size_t>(request_.size()),
                   [this](int rank) { return who(rank); }};
  std::vector<int> strangers_;    ///< These ranks have exited with 0, and have never joined.
  std::set<int> stranded_;        ///< These ranks abort only because another process has failed.
  bool is_stranded_ = false;      ///< The abort of such a rank is ending this spawned job.
  bool has_shunned_mpi_ = false;  ///< A rank has exited before it joined.
  bool has_not_started_ = false;  ///< A host could not start its ranks.

  std::optional<int> status_;
  std::string cause_;
  std::string report_;
  bool aborted_ = false;       ///< The status is that of an abort.
  bool ending_ = false;        ///< A failure is ending the job.
  bool terminating_ = false;   ///< mpiexec has begun to kill the ranks.
  bool is_finishing_ = false;  ///< Every rank and every ward has ended.
  int ending_signal_ = 0;      ///< The user has asked for the end with this signal.
};

/// `for_hosts` counts the ranks that would take as many descriptors as the hosts do.
int run_on(host_starter& hosts, job_request& request, int for_hosts) {
  const std::vector<machine> machines = hosts.machines();
  place_ranks(request, machines);
  if (request.input_rank >= request.size()) {
    detail::fail(errc::arg, "--stdin names rank {}, but the job has {} ranks", request.input_rank,
                 request.size());
  }
  if (request.is_verbose) std::fputs(describe_hosts(request).c_str(), stderr);
  if (request.is_verbose || request.reports_bindings || request.is_dry_run) {
    std::fputs(placement_report(request, machines).c_str(), stderr);
  }
  if (request.is_dry_run) return 0;
  if (!request.spawned) choose_library(request);
  const auto ranks_here = std::ssize(share_of(request, "").ranks);
  // In a job that survives failures, a rank behind a wrapper takes one descriptor more.
  reserve_descriptors(ranks_here + for_hosts, std::ssize(output_relay::files_of(request)) +
                                                  (request.survives ? ranks_here : 0));
  return supervisor{request, hosts}.run();
}

}  // namespace

// Only its agents can tell that two names lead to one host. The job is then laid out anew, and may
// need hosts that it did not need before.
int run_job(job_request asked) {
  for (;;) {
    job_request request = asked;
    choose_hosts(request);
    // A host takes as many descriptors as two ranks do.
    const auto for_hosts = static_cast<int>(2 * (request.host_names.size() - 1));
    reserve_descriptors(for_hosts);
    host_starter hosts{request};
    host_aliases aliases = hosts.aliases();
    const int status = aliases.empty() ? run_on(hosts, request, for_hosts) : 0;
    hosts.await_shells();
    if (aliases.empty()) return status;
    asked.aliases.merge(aliases);
  }
}

}  // namespace mpixx::launch
