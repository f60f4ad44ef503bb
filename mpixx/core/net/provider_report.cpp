// Gives the reasons for a provider, a card and a copy of libfabric.
#include "mpixx/core/net/provider_report.hpp"

#include <cstdlib>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/device/own_gpu.hpp"

namespace mpixx::detail {
namespace {

std::string why_provider(const provider& chosen) {
  if (const char* const asked = std::getenv("FI_PROVIDER")) return text("FI_PROVIDER is {}", asked);
  return chosen.missed_card.empty() ? "libfabric lists it first" : chosen.missed_card;
}

const char* why_card(const provider& chosen) {
  const fi_info& entry = *chosen.entry;
  const bool has_address = ip_address_in(entry, entry.src_addr, entry.src_addrlen).has_value();
  if (has_address && chosen_address()) return "MPIXX_INTERFACE names it";
  if (!is_software(chosen.name()) && entry.nic != nullptr) {
    return own_gpu() ? "of the fastest cards, none is nearer to the rank's GPU"
                     : "of the fastest cards, none is nearer to the rank's processors";
  }
  if (!has_address) return "the provider lists it first";
  return std::getenv(host_address_variable) != nullptr
             ? "mpiexec's connection between hosts uses it"
             : "the host's name leads to it, or else it is the first that is up";
}

}  // namespace

std::string describe_choice(const provider& chosen) {
  const std::uint32_t version = chosen.library.version();
  return text("{} on {}\n  why {}: {}\n  why {}: {}\n  libfabric: {}.{}, {}\n  why that copy: {}",
              chosen.name(), chosen.card(), chosen.name(), why_provider(chosen), chosen.card(),
              why_card(chosen), FI_MAJOR(version), FI_MINOR(version), chosen.library.path(),
              chosen.why_library);
}

}  // namespace mpixx::detail
