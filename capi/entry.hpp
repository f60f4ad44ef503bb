// Everything that the generated entry points, and the bodies in the function table, may use.
#pragma once

#include <cstring>

// IWYU pragma: begin_exports
#include "capi/callbacks.hpp"
#include "capi/collectives.hpp"
#include "capi/communicators.hpp"
#include "capi/dynamic.hpp"
#include "capi/facts.hpp"
#include "capi/files.hpp"
#include "capi/initialization.hpp"
#include "capi/inspection.hpp"
#include "capi/keyvals.hpp"
#include "capi/messages.hpp"
#include "capi/reporting.hpp"
#include "capi/requests.hpp"
#include "capi/sessions.hpp"
#include "capi/tools.hpp"
#include "capi/topologies.hpp"
#include "capi/type_contents.hpp"
#include "capi/windows.hpp"
#include "mpixx/base/allocation.hpp"
#include "mpixx/boot/network.hpp"
#include "mpixx/comm/partitioned.hpp"
#include "mpixx/type/packing.hpp"
// IWYU pragma: end_exports
