// The launcher's side of PMI-1: the job's table of values, its barrier, and who has joined.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "mpixx/boot/protocol.hpp"

namespace mpixx::launch {

/// Knows nothing of sockets or processes: requests are handed in, and replies handed out.
class pmi_server {
 public:
  enum class stage { started, joined, in_barrier, left };
  using reply_sender = std::function<void(int rank, const std::string& line)>;

  /// `program_numbers` and `hosts` have an entry for each rank.
  pmi_server(std::vector<int> program_numbers, std::span<const int> hosts, reply_sender send);

  /// Throws if the request is malformed or unknown. An abort is the caller's business.
  void serve(int rank, const detail::pmi_message& request);

  [[nodiscard]] stage stage_of(int rank) const { return stages_[rank]; }
  [[nodiscard]] bool barrier_is_pending() const { return in_barrier_ > 0; }

 private:
  std::string answer(int rank, const detail::pmi_message& request);
  std::string greet(int rank, const detail::pmi_message& request);
  void enter_barrier(int rank);

  std::vector<int> program_numbers_;
  reply_sender send_;
  std::string name_ = detail::fresh_job_name();
  std::vector<stage> stages_;
  int in_barrier_ = 0;
  std::unordered_map<std::string, std::string> values_;
};

}  // namespace mpixx::launch
