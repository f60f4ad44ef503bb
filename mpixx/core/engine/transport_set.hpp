// The transports of a lane, and the choice between them.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "mpixx/core/transport/link.hpp"

namespace mpixx::detail {

class job;
class shared_memory;

/// The questions may be asked without the lane.
class transport_set {
 public:
  /// If `together`, it waits until every process of the job has its transports.
  transport_set(job& processes, bool together);
  /// A side lane has shared memory only.
  transport_set(const transport_set& main, std::size_t lane_number);
  ~transport_set();

  [[nodiscard]] job& processes() const noexcept { return job_; }
  [[nodiscard]] process_id self() const noexcept { return self_; }
  [[nodiscard]] shared_memory& local() const noexcept { return *local_; }
  /// Null while no network is open. The lane is held.
  [[nodiscard]] transport* network() const noexcept { return network_.get(); }

  /// Whether a process is of this job, and packets to it go through shared memory.
  [[nodiscard]] bool is_local(process_id other) const noexcept;
  /// Whether a process is of this job and machine. It can then share a window, even where
  /// MPIXX_TRANSPORT=ofi sends its packets over the network.
  [[nodiscard]] bool on_this_machine(process_id other) const noexcept;
  [[nodiscard]] bool network_only() const noexcept { return network_only_; }
  /// Every process of the job has the same answer.
  [[nodiscard]] bool job_needs_network() const noexcept { return job_needs_network_; }
  /// Whether this job has needed the network, or a connection to another job has.
  [[nodiscard]] bool has_network() const noexcept {
    return has_network_.load(std::memory_order_relaxed);
  }
  /// Whether the job goes on when some of its ranks fail.
  [[nodiscard]] bool survives() const noexcept { return survives_; }
  /// Whether this machine has more ranks than cores.
  [[nodiscard]] bool oversubscribed() const noexcept { return oversubscribed_; }

  /// The link to a process of this job.
  link& connect(process_id other);
  /// Sends the packets that the network holds back to fill a datagram.
  void send_batched() {
    if (network_ != nullptr) network_->send_batched();
  }
  /// Opens the network for another job, if this one had no need of it.
  void open_network();
  /// Closes the network of a process that exits.
  void close_network() noexcept;

 private:
  job& job_;
  process_id self_;
  bool survives_;
  bool network_only_;
  bool job_needs_network_ = false;
  std::atomic<bool> has_network_ = false;
  std::unique_ptr<transport> network_;
  std::unique_ptr<shared_memory> local_;
  bool oversubscribed_;
};

}  // namespace mpixx::detail
