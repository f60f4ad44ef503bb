// Decides whether the end of a rank ends its job, and gives the job's exit status and last lines.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "launch/options/job_request.hpp"
#include "launch/reports/death_toll.hpp"
#include "launch/starting/pmi_server.hpp"
#include "mpixx/core/base/system/limits.hpp"

namespace mpixx::launch {

class related_jobs;

class job_outcome {
 public:
  /// `end_ranks` is called at most once, when a failure must end the job.
  job_outcome(const job_request& request, const pmi_server& server, std::function<void()> end_ranks)
      : request_{request}, server_{server}, end_ranks_{std::move(end_ranks)} {}

  /// Gives words such as "rank 3 on node7".
  [[nodiscard]] std::string who(int rank) const;

  /// `how` is a status of `waitpid`. `is_local` says that the rank was in mpiexec's own cgroup.
  void note_end(int rank, int how, bool is_local);
  /// Notes that a program has ended while its wrapper runs on, in a job that survives failures.
  void note_program_end(int rank);
  /// Notes that a rank is about to abort only because another process has failed.
  void note_stranded(int rank) { stranded_.insert(rank); }
  void note_abort(int rank, int code);
  void note_lost_host(std::span<const int> ranks, int status, const std::string& why);
  void note_start_failure(int status, const std::string& cause);
  /// `last_line` is null if the spawned job's mpiexec has gone without one.
  void note_spawned_end(int ranks, const detail::pmi_message* last_line);
  /// Notes a signal by which the user asks for the end, and says whether one came before.
  bool note_request_to_end(int number) { return std::exchange(ending_signal_, number) != 0; }
  /// Notes that mpiexec has begun to kill the ranks.
  void note_termination() { is_terminating_ = true; }
  void note_lost_output() { status_ = status_.value_or(1); }
  /// Ends the job. Only the first failure counts, since later ones are mostly its effects.
  void fail(int status, const std::string& cause);

  /// Whether a failure is ending the job.
  [[nodiscard]] bool is_ending() const { return is_ending_; }
  [[nodiscard]] bool is_asked_to_end() const { return ending_signal_ != 0; }
  [[nodiscard]] bool is_cut_short() const { return is_ending_ || is_asked_to_end(); }
  [[nodiscard]] bool has_failed() const { return status_.has_value(); }

  // The rest is for a job whose ranks have all ended.

  /// `shows_toll` is false where the mpiexec of another job reports this one's deaths.
  std::string last_lines(bool shows_toll);
  [[nodiscard]] int status() const { return status_.value_or(toll_.status()); }
  /// Gives the status of an mpiexec that a signal ends before its output has been read.
  [[nodiscard]] int status_without_output() const { return status_.value_or(128 + ending_signal_); }
  void report_to_parent(related_jobs& related) const;

 private:
  void note_exit(int rank, int status);
  void note_death(int rank, int status, const std::string& fate);
  void count_deaths(std::span<const int> ranks, int status, const std::string& fate);
  void overrule_abort();
  void record_failure(int status, const std::string& cause);
  [[nodiscard]] std::string memory_note() const;
  [[nodiscard]] std::string prefix() const;

  const job_request& request_;
  const pmi_server& server_;
  std::function<void()> end_ranks_;
  std::vector<std::string> statuses_ = std::vector<std::string>(request_.size(), "unknown");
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
  bool is_aborted_ = false;  ///< The status is that of an abort.
  bool is_ending_ = false;
  bool is_terminating_ = false;
  int ending_signal_ = 0;
};

}  // namespace mpixx::launch
