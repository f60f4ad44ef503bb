// The MPIR Process Acquisition Interface, by which a parallel debugger finds the ranks.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace mpixx::launch {

/// A process has one table, because the debugger reads global variables.
class process_table {
 public:
  explicit process_table(int ranks) : entries_(ranks), missing_{ranks} {}
  process_table(const process_table&) = delete;
  process_table& operator=(const process_table&) = delete;
  ~process_table();

  /// The last rank's entry publishes the table, and stops at the debugger's breakpoint. No rank has
  /// left MPI_Init by then, as long as each is added before its first request is served.
  void add(int rank, std::string host, std::string executable, pid_t process);

 private:
  struct entry {
    std::string host;
    std::string executable;
    pid_t process = 0;
  };

  std::vector<entry> entries_;
  int missing_;
};

}  // namespace mpixx::launch
