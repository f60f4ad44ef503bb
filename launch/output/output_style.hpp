// Where the ranks' output goes, and what its lines begin with.
#pragma once

#include <string>
#include <string_view>

namespace mpixx::launch {

/// The texts are patterns for `expand`. An empty one means no label, or no file.
struct output_style {
  std::string label;
  std::string output_files;
  std::string error_files;
  bool has_timestamps = false;
  bool tees = false;           ///< What goes to a file also goes to mpiexec's own stream.
  bool merges_errors = false;  ///< Standard error goes wherever standard output does.
};

/// One of the two streams of a rank.
struct stream_origin {
  int rank = 0;
  int job_size = 1;
  bool is_errors = false;
  int host_number = 0;
  std::string host_name{};
};

/// Replaces each field such as %r, as docs/running.md lists them, and throws for an unknown one.
std::string expand(std::string_view pattern, const stream_origin& origin);

}  // namespace mpixx::launch
