// The process's one set of instruments, and its modes of inspection.
#include "mpixx/base/instruments.hpp"

#include "mpixx/base/inspection.hpp"
#include "mpixx/base/observed_call.hpp"

namespace mpixx::detail {

constinit instrument_panel instruments;
constinit inspection_modes inspecting;
constinit call_observer* call_observer::current = nullptr;

}  // namespace mpixx::detail
