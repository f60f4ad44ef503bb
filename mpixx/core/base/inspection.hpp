// Whether this process checks or measures its calls.
#pragma once

namespace mpixx::detail {

/// The modes are set once, before the first call that reads them.
struct inspection_modes {
  bool checks = false;
  bool profile = false;
  bool timeline = false;
  bool any = false;
};

extern constinit inspection_modes inspecting;

}  // namespace mpixx::detail
