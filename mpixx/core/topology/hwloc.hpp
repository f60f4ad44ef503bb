// Calls into hwloc. It and what it needs take longer to load than a small job takes to run, so it
// is loaded only when there is something to ask it.
#pragma once

#include <hwloc.h>

#include <memory>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/shared_library.hpp"

#define HWLOC(name) MPIXX_FUNCTION_OF(::mpixx::detail::libhwloc, hwloc_##name)

namespace mpixx::detail {

inline constinit shared_library libhwloc{"libhwloc.so.15", RTLD_LAZY, "this job needs hwloc",
                                         "mpiexec --bind-to none starts a job without it"};

using machine_topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

using processor_set = std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)>;

inline processor_set make_processor_set() { return {HWLOC(bitmap_alloc)(), HWLOC(bitmap_free)}; }

/// A topology that has yet to be loaded.
inline machine_topology start_topology(unsigned long flags = 0) {
  hwloc_topology_t topology = nullptr;
  if (HWLOC(topology_init)(&topology) != 0) fail_system("start hwloc");
  machine_topology owner{topology, HWLOC(topology_destroy)};
  // If it may not change our binding, hwloc does not visit every processor to run CPUID.
  HWLOC(topology_set_flags)(
      topology, flags | HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING | HWLOC_TOPOLOGY_FLAG_NO_DISTANCES |
                    HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS);
  return owner;
}

}  // namespace mpixx::detail
