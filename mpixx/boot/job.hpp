// Who this process is, and where the others are.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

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

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// The same in every process of the job, and different between jobs.
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// Which of the launcher's programs this process runs (MPI_APPNUM).
  [[nodiscard]] virtual int program_number() = 0;
  /// The ranks on this machine, this one included, in ascending order.
  [[nodiscard]] virtual std::span<const int> local_ranks() const = 0;
  /// A number that is equal for the ranks of one machine. No other process is asked.
  [[nodiscard]] virtual int machine_of(int rank) = 0;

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
  virtual void leave() = 0;
  /// Ends every process of the job, with this exit status.
  [[noreturn]] virtual void abort(int status) = 0;
};

}  // namespace mpixx::detail
