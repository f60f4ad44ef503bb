// mpiexec's own options, and what those that were applied have said.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "launch/options/job_request.hpp"
#include "launch/options/option_parser.hpp"

namespace mpixx::launch {

/// Reads a limit of time. `source` names it in a message.
std::chrono::seconds seconds_in(const char* source, std::string_view digits);

class own_options : public option_parser {
 public:
  /// What one part of the command line has said so far.
  struct part_state {
    program_request program;
    std::string search_path;
  };

  own_options();

  job_request job;
  part_state part;
  part_state all;  ///< This holds what was said for every program.
  std::string app_file;
  std::string ssh_options;
  std::optional<bool> survival;  ///< An option has said whether the job survives failures.
  bool is_quiet = false;
  bool reads_variables = false;  ///< The options that come now stand for variables.

 private:
  void add_program_options();
  void add_placement_options();
  void add_stream_options();
  void add_debugging_options();
  void add_general_options();
  void add_hidden_options();
  host_list& listed_hosts();

  std::optional<std::size_t> first_part_with_hosts_;
};

}  // namespace mpixx::launch
