// Who has died in a job that survives failures, and in the jobs that it has spawned.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "mpixx/core/boot/wire/protocol.hpp"

namespace mpixx::launch {

class death_toll {
 public:
  /// `name_rank` gives words such as "rank 3 on node7".
  death_toll(std::size_t ranks, std::function<std::string(int rank)> name_rank)
      : name_rank_{std::move(name_rank)}, processes_{ranks} {}

  /// `fate` goes on from one rank's name, as "was killed by SIGKILL" does. `status` is not 0.
  void note_deaths(std::span<const int> ranks, int status, const std::string& fate);
  /// Counts a rank that has finalized and has exited with 0.
  void note_finish() { ++finished_; }

  /// Gives fields of a PMI line, from which the guardian of a spawned job adds it to its own toll.
  [[nodiscard]] std::string as_fields() const;
  void add_spawned_job(const detail::pmi_message& fields);
  void add_lost_job(std::size_t ranks);

  /// Gives the status of the first death if no process has finished, and otherwise 0.
  [[nodiscard]] int status() const { return finished_ == 0 ? first_status_ : 0; }
  /// Tells of the first cause of death, or is empty.
  [[nodiscard]] std::string first_cause() const;
  /// Gives a few lines, each of which begins with `prefix`. With no death there are none.
  [[nodiscard]] std::string report(const std::string& prefix) const;

 private:
  /// Deaths with one cause. Those of spawned jobs have no `ranks`, and their `fate` names them.
  struct group {
    std::string fate;
    std::vector<int> ranks{};
    std::size_t count = 0;
  };

  group* group_for(const std::string& fate);
  void add_described(std::size_t count, const std::string& line);
  [[nodiscard]] std::string line_of(const group& alike) const;

  std::function<std::string(int)> name_rank_;
  std::vector<group> groups_;
  std::size_t processes_;
  std::size_t died_ = 0;
  std::size_t finished_ = 0;
  int first_status_ = 0;
  bool has_spawned_ = false;
};

}  // namespace mpixx::launch
