// How a rank reports a problem to the user. Our mpiexec prints similar reports of many ranks once.
#pragma once

#include <string_view>

#include "mpixx/core/boot/job.hpp"

namespace mpixx::detail {

/// The text may hold the marks of call sites. `processes` is null before there is a job.
void complain(job* processes, std::string_view text) noexcept;

/// Reads MPIXX_VERBOSE.
bool is_verbose();
/// Tells the user what this rank has chosen. Our mpiexec prints equal choices once.
void tell_choice(job& processes, std::string_view text);

/// From now on, a crash that the program does not handle itself is reported with its place.
/// `socket` leads to our mpiexec.
void report_crashes(int socket);

}  // namespace mpixx::detail
