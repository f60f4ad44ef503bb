// The process's one set of instruments.
#include "mpixx/base/instruments.hpp"

namespace mpixx::detail {

constinit instrument_panel instruments;

}  // namespace mpixx::detail
