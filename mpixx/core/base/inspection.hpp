// Whether this process checks or measures its calls.
#pragma once

namespace mpixx::detail {

/// Set once, before the first call that reads it.
struct inspection_modes {
  bool checks = false;
  bool profile = false;
  bool timeline = false;
  bool any = false;
};

extern constinit inspection_modes inspecting;

}  // namespace mpixx::detail
