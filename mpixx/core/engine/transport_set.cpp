// Opens the transports, and picks the one that reaches a process.
#include "mpixx/core/engine/transport_set.hpp"

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/boot/job.hpp"
#include "mpixx/core/net/fabric.hpp"
#include "mpixx/core/shm/shared_memory.hpp"

namespace mpixx::detail {

// The network comes first, since it must have published its address when this rank is ready.
transport_set::transport_set(job& processes, bool together)
    : job_{processes},
      self_{.job = processes.id(), .rank = processes.rank()},
      survives_{processes.survives()},
      network_only_{setting{"MPIXX_TRANSPORT"}.one_of({"auto", "ofi"}) == "ofi"},
      job_needs_network_{processes.size() >
                         (network_only_ ? 1 : std::ssize(processes.local_ranks()))},
      has_network_{job_needs_network_},
      network_{job_needs_network_ ? open_fabric(processes, self_) : nullptr},
      local_{std::make_unique<shared_memory>(processes, self_, together)},
      oversubscribed_{local_->oversubscribed()} {}

transport_set::transport_set(const transport_set& main, std::size_t lane_number)
    : job_{main.job_},
      self_{main.self_},
      survives_{main.survives_},
      network_only_{main.network_only_},
      local_{std::make_unique<shared_memory>(*main.local_, lane_number)},
      oversubscribed_{main.oversubscribed_} {}

transport_set::~transport_set() = default;

bool transport_set::is_local(process_id other) const noexcept {
  return network_only_ ? other == self_ : local_->reaches(other);
}

bool transport_set::on_this_machine(process_id other) const noexcept {
  return local_->reaches(other);
}

link& transport_set::connect(process_id other) {
  if (is_local(other)) return local_->connect(other);
  if (network_ == nullptr) {
    fail(errc::other,
         "rank {} cannot be reached: this process is exiting, and has closed the network",
         other.rank);
  }
  return network_->connect(other);
}

void transport_set::open_network() {
  if (network_ != nullptr) return;
  network_ = open_fabric(job_, self_);
  has_network_.store(true, std::memory_order_relaxed);
}

// After MPI_Finalize a program may have closed every descriptor, and opened files under the same
// numbers. Those must not be closed before their buffers are flushed.
void transport_set::close_network() noexcept {
  transport* const closing = network_.release();
  if (local_->memory().is_still_open()) delete closing;
}

}  // namespace mpixx::detail
