// What keeps this process connected to other jobs, so that their failure must end it too.
#pragma once

#include <cstdint>
#include <vector>

namespace mpixx::detail {

/// Any thread may use these, with or without the lane.
class job_ties {
 public:
  job_ties() = default;
  job_ties(const job_ties&) = delete;
  job_ties& operator=(const job_ties&) = delete;
  ~job_ties() { cut(); }

  void add(std::uint32_t job);
  void cut() noexcept;

  static bool exist_to(std::uint32_t job) noexcept;
  /// A process that has finalized needs no other job, unless it opens a session again.
  static void set_ended(bool now_ended) noexcept;

 private:
  std::vector<std::uint32_t> jobs_;
};

}  // namespace mpixx::detail
