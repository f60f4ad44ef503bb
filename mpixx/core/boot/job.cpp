// Finds out from the environment how this process was started, and makes the world of one.
#include "mpixx/core/boot/job.hpp"

#include <fcntl.h>
#include <stdio_ext.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/boot/job_news.hpp"
#include "mpixx/core/boot/pmi_job.hpp"
#include "mpixx/core/boot/pmix_job.hpp"
#include "mpixx/core/boot/spawned_job.hpp"
#include "mpixx/core/boot/watch/watched_job.hpp"
#include "mpixx/core/boot/wire/name_table.hpp"
#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::detail {
namespace {

/// Hydra ends a job without passing on what is still in a rank's pipe, such as the reason why.
void await_reader_of_errors() {
  struct stat errors{};
  if (::fstat(STDERR_FILENO, &errors) != 0 || !S_ISFIFO(errors.st_mode)) return;
  int unread = 0;
  for (int left = 100; left != 0 && ::ioctl(STDERR_FILENO, FIONREAD, &unread) == 0 && unread != 0;
       --left) {
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

class world_of_one final : public job {
 public:
  world_of_one() { name_ = fresh_job_name(); }

  int program_number() override { return 0; }
  void publish(std::string_view key, std::string_view bytes) override {
    published_[std::string{key}] = bytes;
  }
  std::optional<std::string> look_up(int /*rank*/, std::string_view key) override {
    const auto found = published_.find(key);
    return found != published_.end() ? std::optional{found->second} : std::nullopt;
  }
  void barrier() override {}
  pmi_message request_name_service(const pmi_message& request) override {
    const std::scoped_lock held{names_guard_};
    return pmi_message{names_.serve(request)};
  }

 private:
  std::vector<int> find_machines() override { return {0}; }

  std::map<std::string, std::string, std::less<>> published_;
  std::mutex names_guard_;
  name_table names_;
};

std::optional<int> number_in(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr) return std::nullopt;
  if (const auto number = parse_integer(value)) return number;
  fail(errc::other, "the launcher's variable {} is {:?}, which is not a number", variable, value);
}

/// Refuses a launch that mpixx cannot join. Running on as several worlds of one would give wrong
/// answers in silence.
[[noreturn]] void refuse(std::string_view evidence) {
  fail(errc::other,
       "this process is part of a launch that mpixx cannot join ({}, but PMI_FD and "
       "PMIX_NAMESPACE are not)\n"
       "  start it with the mpiexec of mpixx, MPICH or Open MPI, or with srun --mpi=pmi2 or pmix",
       evidence);
}

void refuse_other_launchers() {
  bool alone = false;
  for (const char* variable :
       {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const auto size = number_in(variable);
    if (size > 1) refuse(text("{} is set to {}", variable, size.value_or(0)));
    alone = alone || size == 1;
  }
  for (const char* variable : {"PMIX_RANK", "PMI_PORT"}) {
    if (!alone && std::getenv(variable) != nullptr) refuse(text("{} is set", variable));
  }
}

/// This variable holds the `current_launch` of the rank that has set PMI_FD to -1.
constexpr const char* taken_launch_variable = "PMI_TAKEN_BY_MPIXX";

pmi_message current_launch() {
  return pmi_message{text("step={}.{} pmix={}", environment_value("SLURM_JOB_ID"),
                          environment_value("SLURM_STEP_ID"), environment_value("PMIX_NAMESPACE"))};
}

/// Marks the launch as joined. A program that the rank starts later finds PMI_FD=-1, and is a world
/// of one. PMIx works again, since the rank has turned out to use mpixx.
void take_launch() {
  if (environment_value(pmix_guard.first) == pmix_guard.second) ::unsetenv(pmix_guard.first);
  ::setenv("PMI_FD", "-1", 1);
  ::setenv(taken_launch_variable, current_launch().line().c_str(), 1);
}

/// Says whether to join through PMIx. A launcher that a rank has started passes on that rank's
/// PMI_FD=-1, so that value alone does not rule out a new launch.
bool is_under_pmix() {
  const bool has_pmix = std::getenv("PMIX_NAMESPACE") != nullptr;
  if (std::getenv("PMI_FD") == nullptr) return has_pmix;
  const pmi_message taken{std::string{environment_value(taken_launch_variable)}};
  if (environment_value("PMI_FD") != "-1" || taken.line().empty()) return false;
  const pmi_message now = current_launch();
  if (has_pmix && now.find("pmix") != taken.find("pmix")) return true;
  if (now.find("step") != taken.find("step") && number_in("SLURM_STEP_NUM_TASKS") > 1) {
    refuse(text("SLURM_STEP_NUM_TASKS is set to {}", environment_value("SLURM_STEP_NUM_TASKS")));
  }
  return false;
}

/// Takes the launcher's socket for this process alone, if there is one.
std::optional<int> take_launcher_socket() {
  const auto socket = number_in("PMI_FD");
  if (!socket) refuse_other_launchers();
  if (!socket || *socket == -1) return std::nullopt;
  struct stat status{};
  if (::fstat(*socket, &status) != 0 || !S_ISSOCK(status.st_mode)) {
    fail(errc::other,
         "PMI_FD is {}, but that descriptor is not a connection to a launcher\n"
         "  a wrapper between the launcher and the program must leave it open\n"
         "  to run a program on its own from inside a job, set PMI_FD=-1 for it",
         *socket);
  }
  ::fcntl(*socket, F_SETFD, FD_CLOEXEC);
  take_launch();
  return socket;
}

/// On a launcher's pipe the C library would hold output back by the block, and lose it when the
/// job is ended. A file that the user redirected to keeps its large buffer, and a stream that
/// the program has made unbuffered, for which glibc has a buffer of one byte, stays so.
void flush_output_by_line() {
  struct stat status{};
  if (::fstat(STDOUT_FILENO, &status) != 0 || S_ISREG(status.st_mode) || ::__fbufsize(stdout) == 1)
    return;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::fflush(stdout);
}

}  // namespace

std::unique_ptr<job> job::join() {
  static const bool under_pmix = is_under_pmix();
  if (under_pmix) {
    take_launch();
    flush_output_by_line();
    occupy_closed_streams();
    return with_rank_watch(join_through_pmix());
  }
  // The socket stays open for the life of the process, which may join again after it has left.
  static const std::optional<int> socket = take_launcher_socket();
  if (!socket) return std::make_unique<world_of_one>();
  const int rank = number_in("PMI_RANK").value_or(-1);
  const int size = number_in("PMI_SIZE").value_or(0);
  if (rank < 0 || rank >= size) {
    fail(errc::other, "PMI_FD is set, but PMI_RANK and PMI_SIZE are missing or disagree ({} of {})",
         rank, size);
  }
  flush_output_by_line();
  std::unique_ptr<job> client = join_through_pmi(*socket, rank, size);
  return is_under_our_launcher(*client) ? std::move(client) : with_rank_watch(std::move(client));
}

std::uint32_t job::id() const {
  // The variable is removed, because a program that this process starts is another job.
  static const std::optional<int> chosen = [] {
    const auto given = number_in(job_id_variable);
    ::unsetenv(job_id_variable);
    return given;
  }();
  return chosen ? *chosen : std::hash<std::string>{}(name_);
}

int job::machine_of(int rank) {
  std::call_once(machines_found_, [this] { machines_ = find_machines(); });
  return machines_[rank];
}

void job::leave() {
  if (in_forked_child() || has_left_.exchange(true)) return;
  close_own_bulletin();
  report_leaving();
}

void job::rejoin() {
  report_rejoining();
  has_left_ = false;
}

void job::abort(int status) {
  std::fflush(stdout);
  if (!in_forked_child()) {
    await_reader_of_errors();
    request_abort(status);
  }
  ::_exit(exit_status_of(status));
}

bool job::in_forked_child() const { return ::getpid() != process_; }

}  // namespace mpixx::detail
