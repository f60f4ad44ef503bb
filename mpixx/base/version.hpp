// The version of mpixx. The install step reads it from here.
#pragma once

#include <string_view>

namespace mpixx {

inline constexpr std::string_view library_version = "0.1.0";

}  // namespace mpixx
