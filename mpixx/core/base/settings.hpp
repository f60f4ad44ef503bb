// Every setting, declared once with its default and its meaning.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string_view>

namespace mpixx::detail {

/// Says whether a tool may change a setting while the job runs. Code that reads such a setting uses
/// `follow_settings`.
enum class changes : std::uint8_t { never, on_one_rank, on_all_ranks };

struct setting_declaration {
  const char* variable;
  std::string_view default_value;
  std::string_view meaning;
  changes changed = changes::never;
};

inline constexpr auto all_settings = std::to_array<setting_declaration>({
    {"MPIXX_TRANSPORT", "auto",
     "auto: shared memory on a machine and libfabric between machines; ofi: libfabric always"},
    {"MPIXX_RDMA", "auto",
     "whether to use the provider's RMA and atomics: auto where a card does them, always, never"},
    {"MPIXX_INTERFACE", "any",
     "the network between hosts: an interface such as ib0, or a subnet such as 10.1.0.0/16"},
    {"MPIXX_HOST_TIMEOUT", "30", "after how many seconds of silence a host counts as lost"},
    {"MPIXX_SURVIVE", "0", "1 lets a job go on when some of its ranks die, as mpiexec --survive"},
    {"MPIXX_INITIAL_ERRHANDLER", "mpi_errors_are_fatal",
     "the first error handler; may also be mpi_errors_abort or mpi_errors_return"},
    {"MPIXX_LAUNCHER", "auto",
     "how mpiexec reaches hosts: ssh, srun, pbs_tmrsh, pbsdsh, blaunch, qrsh, or auto for the "
     "batch system's own"},
    {"MPIXX_VERBOSE", "0", "1 has ranks tell which network they use and why, as mpiexec --verbose"},
    {"MPIXX_SSH", "ssh", "the command, with any options, that runs a command on a host"},
    {"MPIXX_CONNECT_SECONDS", "60", "how long MPI_Comm_connect waits to be accepted"},
    {"MPIXX_NAME_FOLDER", "none", "a folder in which jobs share the names that they publish"},
    {"MPIXX_UNIVERSE_SIZE", "processors", "the value of MPI_UNIVERSE_SIZE"},
    {"MPIXX_MPIEXEC", "installed", "the mpiexec that starts spawned jobs"},
    {"MPIXX_CORES", "auto",
     "how many cores the ranks of a machine can use; auto counts them by affinity and CPU quota"},
    {"MPIXX_SPIN_MICROSECONDS", "2000",
     "how long a waiting rank polls before it sleeps; with more ranks than cores, at most 1000",
     changes::on_one_rank},
    {"MPIXX_MOVE_MICROSECONDS", "2000",
     "with more ranks than cores, how often a waiting rank may move to an emptier core; 0 is "
     "never"},
    {"MPIXX_EAGER_LIMIT", "64K", "the largest message that is sent before its receive is posted",
     changes::on_one_rank},
    {"MPIXX_UNEXPECTED_LIMIT", "64M",
     "the most payload that a lane holds for receives not yet posted, unless that would deadlock"},
    {"MPIXX_SIDE_LANES", "7",
     "under MPI_THREAD_MULTIPLE, how many communicators, up to 7, can send with no lock in common"},
    {"MPIXX_SINGLE_COPY", "auto",
     "whether large local messages use process_vm_readv: auto, always or never"},
    {"MPIXX_SPLIT_REDUCTION", "16K", "from this size on, ranks share the work of a reduction",
     changes::on_all_ranks},
    {"MPIXX_SPLIT_BROADCAST", "256K", "from this size on, a broadcast is scattered and allgathered",
     changes::on_all_ranks},
    {"MPIXX_DIRECT_BLOCK", "8K",
     "from this size on, each rank's block of a collective travels as a message of its own",
     changes::on_all_ranks},
    {"MPIXX_DIRECT_ALLTOALL", "256",
     "from this size on, each block of an all-to-all travels as a message of its own",
     changes::on_all_ranks},
    {"MPIXX_FEW_RANKS", "8",
     "up to this many ranks exchange blocks directly, and form one group of a machine's hierarchy",
     changes::on_all_ranks},
    {"MPIXX_FEW_CROWDED_RANKS", "64",
     "up to this many ranks of a machine with too few cores, collectives use a star and no tree",
     changes::on_all_ranks},
    {"MPIXX_BOARD_RANKS", "4K",
     "up to this many ranks of one machine, some collectives share memory and send no messages"},
    {"MPIXX_DIRECT_FILE_RUN", "32K",
     "from this mean size of runs on, each rank moves its own data in a collective file access",
     changes::on_all_ranks},
    {"MPIXX_SYNC_ON_CLOSE", "1",
     "0 lets MPI_File_close return before the data is on the disk, unless a hint says otherwise"},
    {"MPIXX_DEADLOCK_SECONDS", "3",
     "how long all ranks must have waited in vain for a deadlock to end the job; 0 is never"},
    {"MPIXX_ABANDON_SECONDS", "10",
     "how long a native collective may still take, once it is cancelled or left by an exception"},
    {"MPIXX_CHECK", "0",
     "1 checks types, collectives, buffers, windows and leaks, as mpiexec --check"},
    {"MPIXX_CHECK_CONTINUE", "0",
     "1 goes on after a finding, and reports each place once, as mpiexec --check-continue"},
    {"MPIXX_CHECK_SKIP", "none",
     "the checks to leave out, with commas between them, as mpiexec --check-skip"},
    {"MPIXX_PROFILE", "off", "summary or timeline, as mpiexec --profile and --timeline set it"},
    {"MPIXX_SCRATCH_KEPT", "64M", "the most temporary memory that collectives keep for reuse"},
    {"MPIXX_GPU_SCRATCH_KEPT", "256M",
     "the most temporary device and pinned memory that is kept for reuse in a CUDA context"},
    {"MPIXX_GPU_LANDING_LIMIT", "256M",
     "the most device memory in a CUDA context that local ranks write their messages to"},
    {"MPIXX_GPU_DIRECT", "auto",
     "whether the network reads and writes device memory, by libfabric's FI_HMEM: auto or never"},
});

/// The value of a declared setting. A name that is not declared does not compile.
class setting {
 public:
  consteval explicit setting(std::string_view variable)
      : declared_{*std::ranges::find(all_settings, variable, &setting_declaration::variable)} {}
  explicit setting(const setting_declaration& declared) noexcept : declared_{declared} {}

  [[nodiscard]] std::string_view text() const;
  /// Parses the value as a whole number, with an optional K, M or G for a power of 1024.
  [[nodiscard]] std::size_t number() const;
  /// Gives the value, and throws unless it is one of `choices`.
  [[nodiscard]] std::string_view one_of(std::initializer_list<std::string_view> choices) const;
  /// Replaces the value, and runs every function given to `follow_settings`. The caller holds the
  /// lane, if there is one.
  void change(std::size_t number) const;

 private:
  setting_declaration declared_;
};

/// Runs `read` now, and again whenever a setting has changed, for as long as the process lives.
void follow_settings(std::function<void()> read);

}  // namespace mpixx::detail
