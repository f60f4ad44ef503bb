// The version of mpixx. The install step reads it from here.
//
// Jobs connect only if their versions are equal, so it must change whenever packets or rings do.
#pragma once

#include <string_view>

namespace mpixx {

/// The release, as "major.minor.patch".
inline constexpr std::string_view library_version = "0.3.0";

}  // namespace mpixx
