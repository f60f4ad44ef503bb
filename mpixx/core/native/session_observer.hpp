// Tells the C bindings of native sessions, so that C calls work while one is open.
#pragma once

#include "mpixx/core/comm/runtime.hpp"

namespace mpixx::detail {

struct session_observer {
  void (*opened)(thread_level level);
  /// The session still works during this call.
  void (*closing)();
};

/// A library that is loaded late hears of the sessions that are open already.
void observe_sessions(session_observer observer);

}  // namespace mpixx::detail
