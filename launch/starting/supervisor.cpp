// Starts a job's ranks, serves their requests, and ends them all when one fails, or else tells
// the survivors.
#include "launch/starting/supervisor.hpp"

#include <sys/wait.h>
#include <unistd.h>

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
#include "launch/reports/job_outcome.hpp"
#include "launch/reports/monitor.hpp"
#include "launch/starting/local_ranks.hpp"
#include "launch/starting/mpir.hpp"
#include "launch/starting/pmi_server.hpp"
#include "launch/starting/related_jobs.hpp"
#include "launch/starting/signals.hpp"
#include "mpixx/core/base/fail.hpp"

namespace mpixx::launch {
namespace {

using namespace std::chrono_literals;
using detail::text;
using fate = detail::bulletin::fate;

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
    outcome_.report_to_parent(related_);
    return outcome_.status();
  }

 private:
  /// Says whether a rank is our own child, and not an agent's.
  [[nodiscard]] bool is_local(int rank) const {
    return request_.host_names[request_.host_of_rank[rank]].empty() && !has_agent_here_;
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
      if (command == "abort") {
        const int code = request.number("exitcode");
        hang_up(rank);
        return outcome_.note_abort(rank, code);
      }
      if (command == "stranded") {
        outcome_.note_stranded(rank);
        continue;
      }
      if (command == "init" && request_.survives && server_.is_in_mpi(rank)) {
        return on_program_end(rank, server_.run_of(rank));
      }
      if (!warned_of_library_ && pmi_server::is_from_other_library(request)) {
        warned_of_library_ = true;
        std::fputs(other_library_warning(request_, outcome_.who(rank)).c_str(), stderr);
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
    outcome_.fail(1, text("{} wrote what mpiexec cannot serve to its PMI_FD: {}",
                          outcome_.who(rank), problem.what()));
  }

  void reply(int rank, const std::string& line) {
    is_local(rank) ? local_.send(rank, line) : remote_.send(rank, line);
  }

  void hang_up(int rank) {
    unread_[rank].reset();
    reply(rank, "");
  }

  void on_parent_end() override { outcome_.fail(1, "the process that spawned it has ended"); }

  void on_news(std::span<const detail::notice> news) override {
    if (outcome_.is_ending()) return;  // The ranks should not begin to recover, only to be killed.
    remote_.tell(news);
    local_.tell(news);
  }

  void on_ward_end(int ranks, const detail::pmi_message* last_line) override {
    outcome_.note_spawned_end(ranks, last_line);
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
    const bool repeated = outcome_.note_request_to_end(number);
    // Every rank has ended, so the job is waiting only for a reader of its output.
    if (is_finishing_) return after(time_for_stragglers, [this] { give_up_on_output(); });
    if (repeated && number == SIGINT) return signal_ranks(SIGKILL);
    if (!repeated && !outcome_.is_ending())
      after(request_.grace, [this] { signal_ranks(SIGKILL); });
  }

  void signal_ranks(int number) {
    local_.signal(number);
    remote_.signal(number);
    related_.signal_wards(number);
  }

  void on_end(int rank, int how) override {
    outcome_.note_end(rank, how, is_local(rank));
    if (!request_.survives && !WIFSIGNALED(how)) {
      note_exit(rank);
      check_for_early_exit();
    }
    take_leave_of({&rank, 1});
    --running_;
    finish_if_done();
  }

  void on_program_end(int rank, int run) override {
    if (outcome_.is_ending() || run != server_.run_of(rank)) return;
    if (server_.has_finalized(rank) || server_.has_exited(rank)) return;
    hang_up(rank);
    outcome_.note_program_end(rank);
    take_leave_of({&rank, 1});
  }

  void on_host_lost(std::span<const int> ranks, int status, const std::string& why) override {
    const int host = request_.host_of_rank[ranks.front()];
    outcome_.note_lost_host(ranks, status, why);
    take_leave_of(ranks);
    // The mpiexec of a spawned job runs beside its spawner, and writes through that host's agent.
    related_.drop_wards([&](int spawner) { return request_.host_of_rank.at(spawner) == host; });
    running_ -= std::ssize(ranks);
    finish_if_done();
  }

  void on_start_failure(std::span<const int> ranks, int status, const std::string& cause) override {
    outcome_.note_start_failure(status, cause);
    running_ -= std::ssize(ranks);
    finish_if_done();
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
    if (!request_.survives || outcome_.is_ending()) return;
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

  void check_for_early_exit() {
    if (const auto gone = server_.exited_while_awaited()) {
      outcome_.fail(1, text("{} has exited, but other ranks wait for it to call MPI_Init",
                            outcome_.who(*gone)));
    }
  }

  void end_ranks() {
    after(time_to_explain, [this] {
      outcome_.note_termination();
      signal_ranks(SIGTERM);
      after(time_to_clean_up, [this] { signal_ranks(SIGKILL); });
    });
  }

  void finish_if_done() {
    if (running_ != 0 || related_.has_wards() || std::exchange(is_finishing_, true)) return;
    const bool cut_short = outcome_.is_cut_short();
    if (cut_short) local_.cut_lifeline();
    timer_.cancel();
    if (outcome_.is_asked_to_end()) after(time_for_stragglers, [this] { give_up_on_output(); });
    const std::chrono::milliseconds linger =
        outcome_.has_failed() ? time_to_explain : time_for_stragglers;
    remote_.finish(linger, cut_short);
    output_.finish(linger, monitor_.findings() + outcome_.last_lines(!related_.has_guardian()),
                   [this](bool lost_output) {
                     asio::post(events_, [this, lost_output] {
                       if (lost_output) outcome_.note_lost_output();
                       events_.stop();
                     });
                   });
  }

  /// The relay's thread is stuck in a write, and cannot be joined.
  [[noreturn]] void give_up_on_output() const { ::_exit(outcome_.status_without_output()); }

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
                     if (!is_finishing_) outcome_.fail(status, cause);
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
  bool warned_of_library_ = request_.knows_of_other_library;
  job_outcome outcome_{request_, server_, [this] { end_ranks(); }};
  bool is_finishing_ = false;  ///< Every rank and every ward has ended.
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
