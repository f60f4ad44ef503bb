// What a job would use on this host, and why.
#pragma once

#include <string>

namespace mpixx::detail {

/// Gives lines of the form "topic: facts". What cannot be found out is given with the reason.
std::string host_report();

}  // namespace mpixx::detail
