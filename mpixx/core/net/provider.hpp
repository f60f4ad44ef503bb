// Chooses the copy of libfabric, the provider and the card that a process uses.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/net/libfabric.hpp"

namespace mpixx::detail {

/// One card or interface of one provider.
struct provider {
  [[nodiscard]] std::string_view name() const noexcept { return entry->fabric_attr->prov_name; }
  [[nodiscard]] std::string_view card() const noexcept;

  libfabric library;
  info_owner entry;
  /// If the host has an RDMA card that goes unused, though the user did not ask for that, this
  /// says why.
  std::string missed_card{};
  const char* why_library = "";
  bool uses_rdma = false;       ///< The entry has FI_RMA, and perhaps FI_ATOMIC, to be used.
  bool is_rdma_forced = false;  ///< MPIXX_RDMA asks for them even where software does the work.
};

/// Chooses for a host's rank number `local_rank`, in a job of so many processes. It throws if no
/// provider serves.
provider choose_provider(std::size_t local_rank, int processes = 1);

/// Names the providers that a copy could serve a job with here, the best first.
std::vector<std::string> usable_providers(const libfabric& library);

/// Gives the same provider and card with FI_HMEM, if it has that.
std::optional<provider> twin_for_devices(const provider& model);

/// Picks one of the entries of the first one's provider: the nearest of its fastest cards, or else
/// the interface that leads to other hosts.
const fi_info& choose_entry(const std::vector<const fi_info*>& entries, std::size_t local_rank);

/// Says by its name whether a provider drives no card, which no attribute tells.
bool is_software(std::string_view name);

std::optional<socket_address> ip_address_in(const fi_info& entry, const void* bytes,
                                            std::size_t size);

/// A provider that runs into a limit often reports something else, such as having no device.
std::string limit_in_the_way();

}  // namespace mpixx::detail
