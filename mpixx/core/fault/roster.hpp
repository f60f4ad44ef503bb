// The processes of a communicator, numbered alike in all of them, and their context ids.
#pragma once

#include <cstdint>
#include <vector>

#include "mpixx/comm/group.hpp"
#include "mpixx/core/comm/comm_state.hpp"

namespace mpixx::detail::fault {

/// It can outlast its communicator. Of an intercommunicator's groups, the one whose first process
/// has the lower id comes first.
class roster {
 public:
  explicit roster(const comm_state& comm) : first_{comm.local}, rank_{comm.rank} {
    for (const route& each : comm.routes) contexts_.push_back(each.context);
    if (comm.is_inter()) {
      second_ = comm.remote;
      const bool comes_last = !second_.empty() && second_.member(0) < first_.member(0);
      contexts_.insert(comes_last ? contexts_.end() : contexts_.begin(),
                       comm.local_contexts.begin(), comm.local_contexts.end());
      if (comes_last) {
        std::swap(first_, second_);
        rank_ += first_.size();
      }
    }
    first_.session = second_.session = nullptr;
  }

  [[nodiscard]] int rank() const noexcept { return rank_; }
  [[nodiscard]] int size() const noexcept { return first_.size() + second_.size(); }
  /// Gives 0 or 1.
  [[nodiscard]] int group_of(int rank) const noexcept { return rank < first_.size() ? 0 : 1; }
  [[nodiscard]] std::uint32_t context_of(int rank) const noexcept { return contexts_[rank]; }

  [[nodiscard]] process_id member(int rank) const noexcept {
    return rank < first_.size() ? first_.member(rank) : second_.member(rank - first_.size());
  }
  /// Gives `undefined` for a process that is no member.
  [[nodiscard]] int rank_of(process_id process) const noexcept {
    const int in_second = second_.rank_of(process);
    return in_second != undefined ? first_.size() + in_second : first_.rank_of(process);
  }

 private:
  group first_;
  group second_;
  int rank_;
  std::vector<std::uint32_t> contexts_;
};

}  // namespace mpixx::detail::fault
