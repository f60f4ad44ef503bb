// The process's one set of instruments, and its modes of inspection.
#include "mpixx/base/instruments.hpp"

#include "mpixx/base/inspection.hpp"

namespace mpixx::detail {

constinit instrument_panel instruments;
constinit inspection_modes inspecting;

}  // namespace mpixx::detail
