// The process's one set of instruments, and its modes of inspection.
#include "mpixx/core/base/instruments.hpp"

#include "mpixx/core/base/inspection.hpp"
#include "mpixx/detail/observed_call.hpp"

namespace mpixx::detail {

constinit instrument_panel instruments;
constinit inspection_modes inspecting;
constinit call_observer* call_observer::current = nullptr;

}  // namespace mpixx::detail
