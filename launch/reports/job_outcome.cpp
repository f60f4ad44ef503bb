// Tells deaths from finishes. A death ends the job, or only adds to the toll of one that survives.
#include "launch/reports/job_outcome.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "launch/starting/related_jobs.hpp"
#include "launch/starting/signals.hpp"
#include "mpixx/core/base/fail.hpp"

namespace mpixx::launch {

using detail::text;
using stage = pmi_server::stage;

std::string job_outcome::who(int rank) const {
  const std::string& host = request_.host_names[request_.host_of_rank[rank]];
  return host.empty() ? text("rank {}", rank) : text("rank {} on {}", rank, host);
}

std::string job_outcome::prefix() const {
  return request_.spawned ? "mpiexec: in a spawned job, " : "mpiexec: ";
}

void job_outcome::note_end(int rank, int how, bool is_local) {
  const int status = WIFSIGNALED(how) ? 128 + WTERMSIG(how) : WEXITSTATUS(how);
  statuses_[rank] = std::to_string(status);
  if (server_.has_exited(rank)) return;  // The end of its program has been counted.
  if (!WIFSIGNALED(how)) return note_exit(rank, status);
  overrule_abort();
  note_death(rank, status,
             text("was killed by {}{}", describe_signal(WTERMSIG(how)),
                  WTERMSIG(how) == SIGKILL && is_local ? memory_note() : ""));
}

std::string job_outcome::memory_note() const {
  if (status_ || detail::cgroup_memory_kills() == memory_kills_at_start_) return "";
  const auto limit = detail::cgroup_memory_limit();
  return limit
             ? text(": the job's cgroup has reached its memory limit of {} MiB", limit->bytes >> 20)
             : ": the kernel has run out of memory";
}

void job_outcome::note_exit(int rank, int status) {
  const stage reached = server_.stage_of(rank);
  const auto die_without = [&](std::string_view call) {
    note_death(rank, std::max(status, 1),
               text("exited with status {} without calling {}", status, call));
  };
  if (server_.is_in_mpi(rank) || (request_.survives && reached == stage::exiting)) {
    die_without("MPI_Finalize");
  } else if (request_.survives && reached == stage::started) {
    has_shunned_mpi_ = has_shunned_mpi_ || !is_ending_;
    // Only at the end is it known whether the job uses MPI at all.
    status == 0 ? strangers_.push_back(rank) : die_without("MPI_Init");
  } else if (status != 0) {
    const std::string cause = text("{} exited with status {}", who(rank), status);
    // After MPI_Finalize nobody waits for this rank, and others may still be writing results.
    reached == stage::left ? record_failure(status, cause) : fail(status, cause);
  } else if (request_.survives) {
    toll_.note_finish();
  }
}

void job_outcome::note_program_end(int rank) {
  note_death(rank, 1, "ended without calling MPI_Finalize");
}

void job_outcome::note_death(int rank, int status, const std::string& fate) {
  request_.survives ? count_deaths({&rank, 1}, status, fate)
                    : fail(status, text("{} {}", who(rank), fate));
}

void job_outcome::count_deaths(std::span<const int> ranks, int status, const std::string& fate) {
  if (ranks.empty()) return;
  if (is_asked_to_end()) return record_failure(status, "");
  if (!is_ending_) return toll_.note_deaths(ranks, status, fate);
  if (is_stranded_) toll_.note_deaths(ranks, 1, "was ended after another process had failed");
}

void job_outcome::note_abort(int rank, int code) {
  if (!status_) is_aborted_ = !request_.survives;
  // The failure of other processes has ended this job. Its parents may well recover from that.
  if (!status_ && request_.spawned && stranded_.contains(rank)) is_stranded_ = true;
  fail(detail::exit_status_of(code), text("{} aborted the job with code {}", who(rank), code));
}

/// Lets a rank's death replace an abort as the cause of failure: its peers may notice the death,
/// and abort, before mpiexec hears of it.
void job_outcome::overrule_abort() {
  if (is_aborted_ && !is_terminating_) {
    is_aborted_ = false;
    status_.reset();
  }
}

void job_outcome::note_lost_host(std::span<const int> ranks, int status, const std::string& why) {
  const std::string name = request_.host_name_of(ranks.front());
  if (request_.survives) {
    std::vector<int> alive{ranks.begin(), ranks.end()};
    std::erase_if(alive, [this](int rank) { return server_.has_exited(rank); });
    return count_deaths(alive, status, text("was lost with the host {}: {}", name, why));
  }
  overrule_abort();
  const std::string more = ranks.size() > 1 ? text(" and {} more", ranks.size() - 1) : "";
  fail(status, text("lost the host {}, with rank {}{}: {}", name, ranks.front(), more, why));
}

void job_outcome::note_start_failure(int status, const std::string& cause) {
  overrule_abort();
  has_not_started_ = true;
  fail(status, cause);
}

void job_outcome::note_spawned_end(int ranks, const detail::pmi_message* last_line) {
  if (last_line != nullptr) {
    toll_.add_spawned_job(*last_line);
    const int status = last_line->number("status");
    if (status != 0) record_failure(status, text("a spawned job ended with status {}", status));
  } else if (is_cut_short()) {
    record_failure(128 + SIGKILL, "");
  } else {
    toll_.add_lost_job(ranks);
  }
}

void job_outcome::fail(int status, const std::string& cause) {
  record_failure(status, cause);
  // After a signal the ranks are ending already, and have their time of grace.
  if (!is_asked_to_end() && !std::exchange(is_ending_, true)) end_ranks_();
}

void job_outcome::record_failure(int status, const std::string& cause) {
  if (status_) return;
  status_ = is_asked_to_end() && status > 128 ? 128 + ending_signal_ : status;
  cause_ = is_asked_to_end() ? "the job ended on " + describe_signal(ending_signal_) : cause;
  // The signal came from the parent's launcher, which reports it.
  if (request_.spawned && (is_asked_to_end() || is_stranded_)) return;
  report_ += text("{}{}\n", prefix(), cause_);
}

std::string job_outcome::last_lines(bool shows_toll) {
  for (int rank = 0; rank < request_.size() && !strangers_.empty(); ++rank) {
    if (server_.run_of(rank) == 0) continue;
    toll_.note_deaths(std::exchange(strangers_, {}), 1, "exited without calling MPI_Init");
  }
  std::string lines = shows_toll ? report_ + toll_.report(prefix()) : report_;
  if (request_.reports_statuses) {
    lines += text("mpiexec: the ranks' exit statuses are {}\n", detail::join_with(statuses_, ","));
  }
  return lines;
}

/// In a job that survives failures, deaths and a failure to start leave the parents' status alone.
void job_outcome::report_to_parent(related_jobs& related) const {
  std::optional<std::string> failure;
  if (is_cut_short()) failure = cause_;
  if (!request_.survives) {
    return related.report(status_.value_or(0), failure, false, toll_.as_fields());
  }
  if (!toll_.first_cause().empty()) failure = toll_.first_cause();
  const bool has_died = (status_ ? is_stranded_ : failure.has_value()) && !has_shunned_mpi_;
  related.report(is_stranded_ || has_not_started_ ? 0 : status_.value_or(0), failure, has_died,
                 toll_.as_fields());
}

}  // namespace mpixx::launch
