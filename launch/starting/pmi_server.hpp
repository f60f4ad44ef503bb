// The launcher's side of PMI-1: the job's table of values, its barrier, and who has joined.
//
// Our own ranks make these further requests, so that sessions can open and close locally.
//
//   cmd=ready        the rank has published its addresses, which `entry` repeats for the
//                    table of value_table.hpp; there is no reply
//   cmd=await_ready  from MPI_Init; `all_ready` follows when every rank is ready
//   cmd=rejoin       undoes `finalize`, for a new session; there is no reply
//   cmd=finalize     with `may_rejoin=1` when the rank's last session closes
//   cmd=get_notices  in a job that survives failures; `notices` follows, with the host's log of
//                    notice_log.hpp. A rank behind a wrapper sends a pidfd with the request
//   cmd=stranded     the rank's `abort` will be due to another process's failure; there is no reply
//   cmd=await_exit   from a rank that has used only sessions; `may_exit` follows when no rank can
//                    need it any more, or with `world=1` if it must take part in MPI_Finalize
//
// A script may run several programs in turn. The ranks' n-th programs make up the n-th run.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {

/// The server knows nothing of sockets or processes: requests are handed in, and replies handed
/// out.
class pmi_server {
 public:
  enum class stage { started, joined, in_barrier, left, exiting };
  /// The reply to `init` begins with this text.
  static constexpr std::string_view greeting = "cmd=response_to_init";
  static constexpr std::string_view notices_line = "cmd=notices\n";
  using reply_sender = std::function<void(int rank, const std::string& line)>;
  /// This is called when all ranks of a run are ready, before any is told so. The table is empty if
  /// no rank has published anything.
  using table_sender = std::function<void(int run, std::string_view table)>;

  /// `program_numbers` and `hosts` have an entry for each rank. If the job `survives`, a rank that
  /// has exited counts as having come to MPI_Init and to every barrier.
  pmi_server(std::span<const int> program_numbers, std::span<const int> hosts, reply_sender send,
             table_sender send_table, bool survives = false);

  /// Serves a request, and throws if it is malformed or unknown. The caller handles aborts itself.
  void serve(int rank, const detail::pmi_message& request);
  /// Recognises what only another MPI library asks for: our client speaks version 1, and has the
  /// limits from the greeting.
  static bool is_from_other_library(const detail::pmi_message& request) {
    return request.at("cmd") == "get_maxes" || request.find("pmi_version").value_or("1") != "1";
  }
  void note_exit(int rank);

  [[nodiscard]] stage stage_of(int rank) const { return ranks_[rank].reached; }
  [[nodiscard]] bool has_exited(int rank) const { return ranks_[rank].exited; }
  /// Says whether the rank's last program has left for good, and not only closed its sessions.
  [[nodiscard]] bool has_finalized(int rank) const { return ranks_[rank].finalized; }
  [[nodiscard]] bool is_in_mpi(int rank) const {
    return stage_of(rank) == stage::joined || stage_of(rank) == stage::in_barrier;
  }
  /// Says whether a barrier has released the rank, which has made no request since.
  [[nodiscard]] bool has_passed_barrier(int rank) const { return ranks_[rank].passed_barrier; }
  /// Counts the programs of the rank that have joined.
  [[nodiscard]] int run_of(int rank) const { return ranks_[rank].run; }
  /// Counts the requests for one published value.
  [[nodiscard]] std::size_t lookups() const { return lookups_; }
  /// Gives a rank that has exited, although others wait for it in MPI_Init or in a barrier.
  [[nodiscard]] std::optional<int> exited_while_awaited() const;

 private:
  struct rank_state {
    int program_number = 0;
    stage reached = stage::started;
    int run = 0;        ///< Runs are counted from 1.
    int ready_in = 0;   ///< This is the last run in which the rank was ready.
    int done_with = 0;  ///< This is the last run in which the rank needs nobody any more.
    bool awaits_barrier = false;
    bool passed_barrier = false;
    bool finalized = false;
    bool exited = false;
  };

  struct run_state {
    std::unordered_map<std::string, std::string> values;
    std::vector<std::string> entries;  ///< These are kept until the table is made.
    std::size_t ready = 0;
    std::size_t done = 0;
    bool is_ready = false;   ///< The table has been sent.
    bool has_world = false;  ///< A rank has called MPI_Init.
    std::vector<int> awaiting_ready;
    std::vector<int> awaiting_exit;
  };

  std::string answer(int rank, const detail::pmi_message& request);
  std::string greet(int rank, const detail::pmi_message& request);
  std::string look_up(int rank, const detail::pmi_message& request);
  void note_ready(int rank, const detail::pmi_message& request);
  void begin_waiting(int rank, std::vector<int>& waiters);
  void release(std::vector<int>& waiters, const std::string& line);
  void note_done(int rank);
  void review(int number, run_state& run);
  void review_barrier();
  /// Counts the ranks that no other waits for.
  [[nodiscard]] std::size_t excused() const { return survives_ ? exited_.size() : 0; }

  reply_sender send_;
  table_sender send_table_;
  bool survives_;
  std::size_t lookups_ = 0;
  std::string name_ = detail::fresh_job_name();
  std::string mapping_;
  std::vector<rank_state> ranks_;
  std::map<int, run_state> runs_;
  std::vector<int> in_barrier_;
  std::size_t exited_in_barrier_ = 0;
  std::vector<int> exited_;
};

}  // namespace mpixx::launch
