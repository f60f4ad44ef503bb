// Everything that the generated entry points, and the bodies in the function table, may use.
#pragma once

#include <climits>
#include <cstring>

// IWYU pragma: begin_exports
#include "capi/chapters/collectives.hpp"
#include "capi/chapters/communicators.hpp"
#include "capi/chapters/dynamic.hpp"
#include "capi/chapters/facts.hpp"
#include "capi/chapters/files.hpp"
#include "capi/chapters/initialization.hpp"
#include "capi/chapters/keyvals.hpp"
#include "capi/chapters/messages.hpp"
#include "capi/chapters/requests.hpp"
#include "capi/chapters/sessions.hpp"
#include "capi/chapters/tools.hpp"
#include "capi/chapters/topologies.hpp"
#include "capi/chapters/type_contents.hpp"
#include "capi/chapters/windows.hpp"
#include "capi/convert/callbacks.hpp"
#include "capi/entry/inspection.hpp"
#include "capi/entry/reporting.hpp"
#include "mpixx/comm/detail/partitioned.hpp"
#include "mpixx/core/base/memory/allocation.hpp"
#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/datatype/copy/packing.hpp"
// IWYU pragma: end_exports
