// Who this process is, and where the others are.
#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/boot/protocol.hpp"

namespace mpixx::detail {

/// This process's place in the job that a launcher started, or in a world of one.
/// Calls block, throw `error`, and may be made by any thread.
class job {
 public:
  /// Joins the launcher that the environment names; with none, makes a world of one.
  static std::unique_ptr<job> join();

  job() = default;
  job(const job&) = delete;
  job& operator=(const job&) = delete;
  virtual ~job() = default;

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }
  /// The same in every process of the job, and different between jobs.
  [[nodiscard]] std::string_view name() const noexcept { return name_; }
  /// Which of the launcher's programs this process runs (MPI_APPNUM).
  [[nodiscard]] virtual int program_number() = 0;
  /// The ranks on this machine, this one included, in ascending order.
  [[nodiscard]] std::span<const int> local_ranks() const noexcept { return local_ranks_; }
  /// A number that is equal for the ranks of one machine. No other process is asked.
  [[nodiscard]] int machine_of(int rank);

  /// Publishes any bytes, which others can look up after the next `barrier`.
  virtual void publish(std::string_view key, std::string_view bytes) = 0;
  virtual std::string look_up(int rank, std::string_view key) = 0;
  virtual void barrier() = 0;
  /// Answers one of the requests of `name_table`.
  virtual pmi_message ask_of_names(const pmi_message& request) = 0;

  /// Sends our own launcher a line that has no reply. False if there is no such launcher.
  virtual bool tell(const std::string& /*line*/) { return false; }
  /// Whether it has sent an inquiry since this was last true. This does not block.
  virtual bool is_inquired() { return false; }

  /// Tells the launcher that this process may now exit.
  void leave();
  /// Ends every process of the job, with this exit status.
  [[noreturn]] void abort(int status);

 protected:
  /// A child that was forked without exec shares our connection, but must not speak for the rank.
  [[nodiscard]] bool in_forked_child() const;

  // As in a world of one, until a launcher's client sets them.
  int rank_ = 0;
  int size_ = 1;
  std::string name_;
  std::vector<int> local_ranks_{0};

 private:
  /// What `machine_of` gives, for every rank.
  virtual std::vector<int> find_machines() = 0;
  virtual void report_leaving() {}
  virtual void request_abort(int /*status*/) {}

  pid_t process_ = ::getpid();
  std::once_flag machines_found_;
  std::vector<int> machines_;
};

}  // namespace mpixx::detail
