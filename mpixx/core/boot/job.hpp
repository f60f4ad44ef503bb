// Who this process is, and where the others are.
#pragma once

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/core/base/process_id.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::detail {

enum class exit_verdict : std::uint8_t { all_are_exiting, world_must_close };

/// How a process has gone. One that has `left` has finalized, and has not failed.
enum class departure : std::uint8_t { failed, left };
using departure_handler = std::function<void(process_id who, departure how)>;

/// This process's place in the job that a launcher started, or in a world of one.
/// Calls block, throw `error`, and may be made by any thread.
class job {
 public:
  /// Joins the launcher that the environment names; with none, makes a world of one. This waits
  /// for no other rank.
  static std::unique_ptr<job> join();

  job() = default;
  job(const job&) = delete;
  job& operator=(const job&) = delete;
  virtual ~job() = default;

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return size_; }
  /// The name is equal in every process of the job, and differs between jobs.
  [[nodiscard]] std::string_view name() const noexcept { return name_; }
  /// Gives a number that identifies the job: a hash of its name, or the choice of the process that
  /// spawned it.
  [[nodiscard]] std::uint32_t id() const;
  /// Says which of the launcher's programs this process runs (MPI_APPNUM).
  [[nodiscard]] virtual int program_number() = 0;
  /// Lists the ranks on this machine, this one included, in ascending order.
  [[nodiscard]] std::span<const int> local_ranks() const noexcept { return local_ranks_; }
  /// Gives a number that is equal for the ranks of one machine. No other rank is asked.
  [[nodiscard]] int machine_of(int rank);

  /// Gives the process that started this machine's ranks, or 0 if it cannot be seen from here.
  [[nodiscard]] virtual pid_t launcher_process() const { return 0; }
  /// Says whether this process is known to be in another network namespace than its launcher.
  [[nodiscard]] virtual bool has_own_network() const { return false; }
  /// Hands over the memory file that our own launcher gives all ranks of a machine. A second call
  /// gives none.
  virtual descriptor take_machine_memory() { return {}; }

  /// Publishes any bytes, which others can look up after `announce_ready` or the next `barrier`.
  virtual void publish(std::string_view key, std::string_view bytes) = 0;
  /// Gives what a rank has published, or nothing if that is not available yet. It throws if the
  /// rank has exited without publishing it.
  virtual std::optional<std::string> look_up(int rank, std::string_view key) = 0;
  /// Says that this rank has started up. This is called once, and does not wait.
  virtual void announce_ready() {}
  /// Says that this rank will not keep others waiting in `await_all_ready`. It does not wait.
  virtual void enter_world() {}
  /// Waits until every rank is ready. MPI_Init calls this after `announce_ready` and `enter_world`.
  virtual void await_all_ready() {}
  /// If the job `survives`, a rank that has failed counts as having come.
  virtual void barrier() = 0;

  /// Says whether the job goes on when some of its ranks fail. Every rank has the same answer.
  [[nodiscard]] bool survives() const noexcept { return survives_; }

  /// From now on, tells `handler` of each rank of this job that fails or has failed, and of each
  /// process of a connected job that fails or leaves. Every survivor is told at least once, and a
  /// process that is named never acts again. The handler does not block, and any thread may call
  /// it. A launcher that ends the job by itself, as it should unless the job `survives`, need tell
  /// nothing. This is called once.
  virtual void watch_departures(const departure_handler& /*handler*/) {}
  /// Answers one of the requests of `name_table`.
  virtual pmi_message request_name_service(const pmi_message& request) = 0;

  /// Sends our own launcher a line that has no reply. It returns false under any other launcher.
  virtual bool tell(const std::string& /*line*/) { return false; }
  /// Sends our own launcher a request, and gives the reply, whose `cmd` is `answer`. Under any
  /// other launcher it gives nothing.
  virtual std::optional<pmi_message> ask(const std::string& /*line*/, std::string_view /*answer*/) {
    return std::nullopt;
  }
  /// Says whether the launcher has sent an inquiry since this last returned true. It does not
  /// block.
  virtual bool is_inquired() { return false; }

  /// Tells the launcher that this process may now exit. After that, another MPI's launcher cannot
  /// be rejoined.
  void leave();
  /// Tells the launcher that this process may now exit, but only if `rejoin` can undo that.
  virtual void pause() {}
  /// Undoes `leave` or `pause`.
  void rejoin();
  [[nodiscard]] bool has_left() const noexcept { return has_left_; }
  /// Makes an exiting process wait until all others exit too, or until one turns out to have called
  /// MPI_Init, and says which happened. Only our own launcher can tell, so under others this gives
  /// nothing at once.
  virtual std::optional<exit_verdict> await_exit_of_all() { return std::nullopt; }
  /// Ends every process of the job, with this exit status.
  [[noreturn]] void abort(int status);

 protected:
  /// A child that was forked without exec shares our connection, but must not speak for the rank.
  [[nodiscard]] bool in_forked_child() const;

  // These members describe a world of one, until a launcher's client sets them.
  int rank_ = 0;
  int size_ = 1;
  std::string name_;
  std::vector<int> local_ranks_{0};
  bool survives_ = setting{"MPIXX_SURVIVE"}.number() != 0;

 private:
  /// Computes `machine_of` for every rank.
  virtual std::vector<int> find_machines() = 0;
  virtual void report_leaving() {}
  virtual void report_rejoining() {}
  virtual void request_abort(int /*status*/) {}

  pid_t process_ = ::getpid();
  std::atomic<bool> has_left_ = false;
  std::once_flag machines_found_;
  std::vector<int> machines_;
};

}  // namespace mpixx::detail
