// Puts the choice of a provider into words, for `mpiexec --verbose` and `mpixx-info`.
#pragma once

#include <string>

#include "mpixx/core/net/provider.hpp"

namespace mpixx::detail {

/// Names the provider and its card in a line. Indented lines follow, with the reasons.
std::string describe_choice(const provider& chosen);

}  // namespace mpixx::detail
