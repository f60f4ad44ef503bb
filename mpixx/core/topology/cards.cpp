// Reads the kernel's lists of cards, and asks hwloc where they hang.
#include "mpixx/core/topology/cards.hpp"

#include <algorithm>
#include <climits>
#include <fstream>
#include <numeric>
#include <utility>

#include "mpixx/core/topology/hwloc.hpp"

namespace mpixx::detail {
namespace {

namespace fs = std::filesystem;

/// Lists a folder, which need not exist.
fs::directory_iterator entries_of(const fs::path& folder) {
  std::error_code absent;
  return {folder, absent};
}

bool has_active_port(const fs::path& card) {
  return std::ranges::any_of(entries_of(card / "ports"), [](const fs::directory_entry& port) {
    std::string state;
    std::getline(std::ifstream{port.path() / "state"}, state);
    return state.ends_with("ACTIVE");
  });
}

/// Gives null for a device that hwloc does not know.
hwloc_obj_t device_at(hwloc_topology_t topology, pci_address address) {
  hwloc_obj_t device = HWLOC(get_obj_by_depth)(topology, HWLOC_TYPE_DEPTH_PCI_DEVICE, 0);
  for (; device != nullptr; device = device->next_cousin) {
    const auto& pci = device->attr->pcidev;
    if (address == pci_address{pci.domain, pci.bus, pci.dev, pci.func}) break;
  }
  return device;
}

/// The number of steps from a GPU up to the first switch, or other part, that holds a card too.
int steps_between(hwloc_obj_t gpu, hwloc_obj_t card) {
  for (int steps = 0; gpu != nullptr; gpu = gpu->parent, ++steps) {
    for (hwloc_obj_t part = card; part != nullptr; part = part->parent) {
      if (part == gpu) return steps;
    }
  }
  return INT_MAX;
}

/// The number of processors in the smallest part of the machine that holds both a card and a rank.
int distance(hwloc_obj_t card, hwloc_const_bitmap_t processors) {
  for (hwloc_obj_t part = card; part != nullptr; part = part->parent) {
    if (part->cpuset != nullptr && HWLOC(bitmap_isincluded)(processors, part->cpuset) != 0) {
      return HWLOC(bitmap_weight)(part->cpuset);
    }
  }
  return INT_MAX;
}

}  // namespace

std::vector<std::string> rdma_cards(const fs::path& classes) {
  std::vector<std::string> names;
  for (const fs::directory_entry& card : entries_of(classes / "infiniband")) {
    if (has_active_port(card)) names.push_back(card.path().filename());
  }
  // Slingshot's cards have a class of their own.
  for (const fs::directory_entry& card : entries_of(classes / "cxi")) {
    names.push_back(card.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

std::size_t nearest_card(std::span<const pci_address> cards, const cpu_set_t& processors,
                         std::size_t local_rank, std::optional<pci_address> gpu) {
  const machine_topology owner = start_topology(HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  HWLOC(topology_set_type_filter)(owner.get(), HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  HWLOC(topology_set_type_filter)(owner.get(), HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (HWLOC(topology_load)(owner.get()) != 0) fail_system("find where the network cards are");
  const processor_set own = make_processor_set();
  for (unsigned each = 0; each < CPU_SETSIZE; ++each) {
    if (CPU_ISSET(each, &processors)) HWLOC(bitmap_set)(own.get(), each);
  }

  std::vector<std::size_t> nearest;
  hwloc_obj_t gpu_device = gpu ? device_at(owner.get(), *gpu) : nullptr;
  std::pair least{INT_MAX, INT_MAX};
  for (std::size_t index = 0; index < cards.size(); ++index) {
    hwloc_obj_t card = device_at(owner.get(), cards[index]);
    const std::pair found{steps_between(gpu_device, card), distance(card, own.get())};
    if (found < least) nearest.clear();
    least = std::min(least, found);
    if (found == least) nearest.push_back(index);
  }
  // The ranks that share these cards are consecutive, or else were dealt out to the groups of cards
  // in turn. A shift after each full period makes the choice go round in both cases.
  const std::size_t period = std::lcm(cards.size() / nearest.size(), nearest.size());
  return nearest[(local_rank + (local_rank / period)) % nearest.size()];
}

}  // namespace mpixx::detail
