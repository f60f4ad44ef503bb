// Two groups that are making an intercommunicator, and can talk only through their leaders.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/core/comm/comm_state.hpp"

namespace mpixx::detail {

/// Every call is collective over both groups. A failure on a leader is thrown in its whole group.
struct two_groups {
  template <class Value>
  struct values {
    std::vector<Value> ours;
    std::vector<Value> theirs;
  };

  /// Gives every process the values of all processes of both groups, in rank order.
  template <class Value>
    requires std::has_unique_object_representations_v<Value>
  values<Value> share(const Value& mine) const {
    values<Value> all{.ours = std::vector<Value>(local.size()), .theirs = {}};
    const std::string theirs = share_bytes(&mine, all.ours.data(), sizeof mine);
    all.theirs.resize(theirs.size() / sizeof mine);
    theirs.copy(reinterpret_cast<char*>(all.theirs.data()), all.theirs.size() * sizeof mine);
    return all;
  }

  /// Makes each process able to reach those of the other group that belong to other jobs.
  void introduce() const;

  /// Tells the other leader, with an empty swap, that a process of this group has failed.
  void give_up() const noexcept;

  comm_state& local;
  int leader;
  /// Runs on the leader. It sends `ours` to the other leader, and returns what that leader sent.
  std::function<std::string(std::string_view ours)> swap;
  /// The first swap finds or starts the other group, which a group that has failed need not do.
  bool meet_on_first_swap = false;
  mutable bool has_swapped = false;

 private:
  std::string share_bytes(const void* mine, void* ours, std::size_t bytes) const;
};

}  // namespace mpixx::detail
