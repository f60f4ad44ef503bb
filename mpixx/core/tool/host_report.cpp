// Asks each part of the library what it finds here.
#include "mpixx/core/tool/host_report.hpp"

#include <sys/resource.h>

#include <array>
#include <exception>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/device/driver.hpp"
#include "mpixx/core/net/provider_report.hpp"
#include "mpixx/core/topology/cards.hpp"
#include "mpixx/core/topology/hwloc.hpp"

namespace mpixx::detail {
namespace {

std::string listed(const std::vector<std::string>& items) {
  return items.empty() ? "none" : join_with(items, ", ");
}

std::string processors() {
  const machine_topology owner = start_topology();
  if (HWLOC(topology_load)(owner.get()) != 0) fail_system("read the topology");
  std::vector<std::string> counts;
  for (const auto& [type, name] : {std::pair{HWLOC_OBJ_PACKAGE, "packages"},
                                   {HWLOC_OBJ_NUMANODE, "NUMA domains"},
                                   {HWLOC_OBJ_L3CACHE, "level-3 caches"},
                                   {HWLOC_OBJ_CORE, "cores"},
                                   {HWLOC_OBJ_PU, "hardware threads"}}) {
    const int depth = HWLOC(get_type_depth)(owner.get(), type);
    counts.push_back(text("{} {}", name, HWLOC(get_nbobjs_by_depth)(owner.get(), depth)));
  }
  if (const auto quota = cgroup_cores()) counts.push_back(text("CPU quota {}", *quota));
  return listed(counts);
}

std::string network() {
  const provider chosen = choose_provider(0);
  return text("{}\n  providers: {}", describe_choice(chosen),
              listed(usable_providers(chosen.library)));
}

std::string gpus() {
  start_driver();
  int count = 0;
  CUDA(cuDeviceGetCount, &count);
  return text("{} of CUDA", count);
}

std::string limits() {
  std::vector<std::string> all;
  for (const auto& [resource, name] : {std::pair{RLIMIT_MEMLOCK, "locked bytes"},
                                       {RLIMIT_NOFILE, "open files"},
                                       {RLIMIT_AS, "mapped bytes"},
                                       {RLIMIT_FSIZE, "bytes in a file"}}) {
    rlimit limit{};
    ::getrlimit(resource, &limit);
    if (limit.rlim_max != RLIM_INFINITY) all.push_back(text("{} {}", limit.rlim_max, name));
  }
  if (const auto memory = cgroup_memory_limit())
    all.push_back(text("{} bytes of memory", memory->bytes));
  return listed(all);
}

std::string line(const char* topic, std::string (*find)()) {
  try {
    return text("{}: {}\n", topic, find());
  } catch (const std::exception& problem) {
    return text("{}: none ({})\n", topic, problem.what());
  }
}

}  // namespace

std::string host_report() {
  return line("processors", processors) + line("RDMA cards", [] { return listed(rdma_cards()); }) +
         line("network", network) + line("GPUs", gpus) + line("hard limits", limits);
}

}  // namespace mpixx::detail
