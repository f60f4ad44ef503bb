// The symbols of the MPIR Process Acquisition Interface, whose names and types the MPI Forum's
// document of that name fixes.
#include "launch/starting/mpir.hpp"

#include <utility>

extern "C" {

struct MPIR_PROCDESC {
  char* host_name;
  char* executable_name;
  int pid;
};

[[gnu::used]] MPIR_PROCDESC* MPIR_proctable = nullptr;
[[gnu::used]] int MPIR_proctable_size = 0;
[[gnu::used]] volatile int MPIR_being_debugged = 0;
[[gnu::used]] volatile int MPIR_debug_state = 0;
/// The presence of this symbol says that mpiexec is no rank.
[[gnu::used]] int MPIR_i_am_starter = 0;
/// The presence of this symbol says that ranks run on without the debugger's opening a gate.
[[gnu::used]] int MPIR_partial_attach_ok = 0;

/// The empty statement keeps the call, and the stores before it, from being optimised away.
[[gnu::used, gnu::noinline]] void MPIR_Breakpoint() { asm volatile("" ::: "memory"); }

}  // extern "C"

namespace mpixx::launch {
namespace {

constexpr int debug_spawned = 1;
std::vector<MPIR_PROCDESC> descriptors;

}  // namespace

process_table::~process_table() { MPIR_proctable_size = 0; }

void process_table::add(int rank, std::string host, std::string executable, pid_t process) {
  entries_.at(rank) = {std::move(host), std::move(executable), process};
  if (--missing_ != 0) return;
  for (entry& each : entries_) {
    descriptors.push_back({each.host.data(), each.executable.data(), each.process});
  }
  MPIR_proctable = descriptors.data();
  MPIR_proctable_size = static_cast<int>(descriptors.size());
  MPIR_debug_state = debug_spawned;
  MPIR_Breakpoint();
}

}  // namespace mpixx::launch
