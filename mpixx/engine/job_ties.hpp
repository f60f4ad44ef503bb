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
  /// This process finalizes, and needs no other job from now on.
  static void end_all() noexcept;

 private:
  std::vector<std::uint32_t> jobs_;
};

}  // namespace mpixx::detail
