// Gathers what ranks have measured of their MPI calls, for a summary and a timeline.
#pragma once

#include <cstdint>
#include <fstream>
#include <map>
#include <string>

#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {

class profile {
 public:
  /// Opens the timeline's file at once, if there is one, so that a bad name costs no run.
  profile(int ranks, const std::string& timeline);

  /// Takes a rank's line, if it is one of those that mpixx/core/debug/profile.cpp sends.
  bool serve(int rank, const detail::pmi_message& line);
  /// Closes the timeline and gives the summary, which is empty if no rank has measured anything.
  std::string finish();

 private:
  struct function_total {
    std::uint64_t calls = 0;
    std::uint64_t bytes = 0;
    std::map<int, double> seconds;  ///< The keys are ranks.
  };

  void add_events(int rank, const detail::pmi_message& line);

  int ranks_;
  std::map<std::string, function_total> functions_;
  std::map<int, double> run_seconds_;
  std::uint64_t events_left_out_ = 0;
  std::string timeline_name_;
  std::ofstream timeline_;
  std::int64_t origin_;  ///< The origin is in nanoseconds since 1970.
};

}  // namespace mpixx::launch
