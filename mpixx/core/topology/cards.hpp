// Finds a host's network cards, and shares them among its ranks.
#pragma once

#include <sched.h>

#include <compare>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace mpixx::detail {

/// Names the RDMA cards that the kernel has and whose link is up, whether or not a library can
/// drive them.
std::vector<std::string> rdma_cards(const std::filesystem::path& classes = "/sys/class");

struct pci_address {
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned function;

  auto operator<=>(const pci_address&) const = default;
};

/// Gives the index of the card for a host's rank number `local_rank`, which may run on
/// `processors`. It is one of the nearest to its GPU, if it has one, and of those to its
/// processors. The ranks that have the same choice take turns.
std::size_t nearest_card(std::span<const pci_address> cards, const cpu_set_t& processors,
                         std::size_t local_rank, std::optional<pci_address> gpu = {});

}  // namespace mpixx::detail
