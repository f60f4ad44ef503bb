// Asks each copy of libfabric what it offers, and takes the best.
#include "mpixx/core/net/provider.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <tuple>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/base/settings.hpp"
#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/base/system/descriptor.hpp"
#include "mpixx/core/base/system/limits.hpp"
#include "mpixx/core/boot/wire/network.hpp"
#include "mpixx/core/device/own_gpu.hpp"
#include "mpixx/core/net/datagram.hpp"
#include "mpixx/core/topology/cards.hpp"

namespace mpixx::detail {
namespace {

constexpr const char* site_file = "libfabric.so.1";
constexpr const char* advice = "add the folder that holds libfabric.so.1 to LD_LIBRARY_PATH";

constinit shared_library site_copy{site_file, RTLD_NOW | RTLD_LOCAL, "this job needs libfabric",
                                   advice};
/// An installed tree brings this copy, which has no drivers for cards.
constinit shared_library private_copy{"libfabric-private.so.1", RTLD_NOW | RTLD_LOCAL,
                                      "this job needs libfabric", advice};

std::string_view text_of(const char* name) noexcept { return name != nullptr ? name : ""; }

/// Whether the user has chosen a copy, by loading it or by putting it on the path.
bool is_site_copy_chosen() {
  if (::dlopen(site_file, RTLD_NOW | RTLD_NOLOAD) != nullptr) return true;
  return std::ranges::any_of(words_of(environment_value("LD_LIBRARY_PATH"), ":"), [](auto& folder) {
    std::error_code unreadable;
    return std::filesystem::exists(std::filesystem::path{folder} / site_file, unreadable);
  });
}

/// No size of messages is asked for, because opx would take that as its limit.
info_owner make_hints(const libfabric& library) {
  // tcp would fill 16 MiB with room for tagged messages that are unexpected, as ours never are.
  ::setenv("FI_TCP_MAX_RX_SIZE", "512", 0);
  info_owner hints = library.copy(nullptr);
  hints->caps = FI_MSG | FI_TAGGED;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  return hints;
}

/// libfabric lists the best provider first, and FI_PROVIDER narrows its list.
info_owner offers_of(const libfabric& library, const fi_info& hints) {
  // efa uses RDMA by default only for a caller of version 1.18 or later.
  const std::uint32_t version = std::min<std::uint32_t>(library.version(), FI_VERSION(1, 18));
  fi_info* first = nullptr;
  const int result = library.getinfo(version, nullptr, nullptr, 0, &hints, &first);
  return {result == 0 ? first : nullptr, library.freeinfo};
}

/// Gives the entry that other hints yield for the same provider and card, or null.
info_owner same_with(const provider& model, const fi_info& hints) {
  const auto identity = [](const fi_info& info) {
    return std::tuple{text_of(info.fabric_attr->prov_name), text_of(info.fabric_attr->name),
                      text_of(info.domain_attr->name), info.ep_attr->protocol, info.addr_format};
  };
  const info_owner all = offers_of(model.library, hints);
  for (const fi_info* each = all.get(); each != nullptr; each = each->next) {
    if (identity(*each) == identity(*model.entry)) return model.library.copy(each);
  }
  return {nullptr, model.library.freeinfo};
}

std::vector<const fi_info*> usable_in(const info_owner& offers) {
  std::vector<const fi_info*> usable;
  for (const fi_info* each = offers.get(); each != nullptr; each = each->next) {
    if (each->ep_attr->protocol != FI_PROTO_RXD &&
        each->ep_attr->max_msg_size >= sizeof(datagram_storage)) {
      usable.push_back(each);
    }
  }
  return usable;
}

/// ofi_rxm posts 2 MiB of buffers for each peer, unless all share one queue. Not every card can.
void share_receive_queue(provider& chosen, const fi_info& hints, int processes) {
  constexpr int most_with_own_queues = 64;
  constexpr const char* variable = "FI_OFI_RXM_USE_SRX";
  if (processes <= most_with_own_queues || chosen.entry->ep_attr->protocol != FI_PROTO_RXM ||
      std::getenv(variable) != nullptr) {
    return;
  }
  ::setenv(variable, "1", 0);
  if (info_owner sharing = same_with(chosen, hints)) {
    chosen.entry = std::move(sharing);
  } else {
    ::unsetenv(variable);
  }
}

/// Takes the entry with RMA and atomics, where a card does them. No capability says that, but only
/// a card needs pages to be there when they are registered. ofi_rxm's atomics are messages.
void add_rdma(provider& chosen, fi_info& hints) {
  const auto wish = setting{"MPIXX_RDMA"}.one_of({"auto", "always", "never"});
  chosen.is_rdma_forced = wish == "always";
  if (!chosen.is_rdma_forced && (wish == "never" || is_software(chosen.name()))) return;
  hints.caps |= FI_RMA;
  if (chosen.is_rdma_forced || chosen.entry->ep_attr->protocol != FI_PROTO_RXM) {
    hints.caps |= FI_ATOMIC;
  }
  info_owner entry = same_with(chosen, hints);
  if (!entry && (hints.caps & FI_ATOMIC) != 0) {
    hints.caps &= ~FI_ATOMIC;
    entry = same_with(chosen, hints);
  }
  if (!entry) return;
  const fi_domain_attr& domain = *entry->domain_attr;
  chosen.uses_rdma = domain.mr_key_size <= sizeof(std::uint64_t) &&
                     (chosen.is_rdma_forced || (domain.mr_mode & FI_MR_ALLOCATED) != 0);
  if (!chosen.uses_rdma) return;
  if ((hints.caps & FI_ATOMIC) == 0) entry->caps &= ~FI_ATOMIC;
  chosen.entry = std::move(entry);
}

/// Gives the best provider of one copy, or throws an error that says why it has none.
provider best_of(shared_library& copy, std::size_t local_rank, int processes) {
  const libfabric library{copy};
  const info_owner hints = make_hints(library);
  const info_owner all = offers_of(library, *hints);
  const std::vector<const fi_info*> usable = usable_in(all);
  if (usable.empty() && all && all->ep_attr->protocol == FI_PROTO_RXD) {
    fail(errc::other,
         "libfabric's {} provider is not supported: it can lose messages, hang and crash\n"
         "  set FI_PROVIDER=tcp, with a libfabric that has the tcp provider",
         all->fabric_attr->prov_name);
  }
  if (usable.empty()) {
    const char* const wanted = std::getenv("FI_PROVIDER");
    fail(errc::other,
         "libfabric has no provider of reliable datagrams here (FI_PROVIDER is {}, in {})\n"
         "  `fi_info -t FI_EP_RDM` lists those that it has{}",
         wanted != nullptr ? wanted : "not set", library.path(), limit_in_the_way());
  }
  provider best{library, library.copy(&choose_entry(usable, local_rank))};
  // efa keeps a cache of registrations only for a caller that leaves them to it.
  if (best.name() == "efa") {
    hints->domain_attr->mr_mode &= ~FI_MR_LOCAL;
    if (info_owner cached = same_with(best, *hints)) {
      best.entry = std::move(cached);
    } else {
      hints->domain_attr->mr_mode |= FI_MR_LOCAL;
    }
  }
  share_receive_queue(best, *hints, processes);
  add_rdma(best, *hints);
  return best;
}

/// A provider lists an entry for each interface, and the first may lead to no other host.
const fi_info& on_best_interface(const std::vector<const fi_info*>& entries) {
  std::map<ip_address, const fi_info*> by_address;
  for (const fi_info* each : entries) {
    if (const auto address = ip_address_in(*each, each->src_addr, each->src_addrlen)) {
      by_address.emplace(address->host, each);
    }
  }
  if (by_address.size() < 2) return *entries.front();
  for (const ip_address wanted : outward_addresses()) {
    if (by_address.contains(wanted)) return *by_address[wanted];
  }
  return *entries.front();
}

/// Gives an entry for each of the fastest cards that are up. Those on another fabric or kind of
/// network than the first are left out, since they may not reach it.
std::map<pci_address, const fi_info*> fastest_cards(std::vector<const fi_info*> entries) {
  std::erase_if(entries, [](const fi_info* each) {
    const fid_nic* const card = each->nic;
    return card == nullptr || card->bus_attr == nullptr || card->link_attr == nullptr ||
           card->bus_attr->bus_type != FI_BUS_PCI || card->link_attr->state == FI_LINK_DOWN;
  });
  const auto speed = [](const fi_info* each) { return each->nic->link_attr->speed; };
  const auto fastest = std::ranges::max_element(entries, {}, speed);
  const auto network = [&](const fi_info* each) {
    return std::tuple{speed(each), text_of(each->fabric_attr->name),
                      text_of(each->nic->link_attr->network_type)};
  };
  std::map<pci_address, const fi_info*> cards;
  for (const fi_info* each : entries) {
    if (network(each) != network(*fastest)) continue;
    const fi_pci_attr& pci = each->nic->bus_attr->attr.pci;
    cards.emplace(pci_address{pci.domain_id, pci.bus_id, pci.device_id, pci.function_id}, each);
  }
  return cards;
}

}  // namespace

std::string_view provider::card() const noexcept { return text_of(entry->domain_attr->name); }

bool is_software(std::string_view name) {
  constexpr std::array names{"tcp", "net", "udp", "sockets", "shm", "sm2"};
  return std::ranges::count(names, name.substr(0, name.find(';'))) != 0;
}

std::string limit_in_the_way() {
  constexpr std::size_t needed_to_start = 8;
  return limit_behind(has_spare_descriptors(needed_to_start) ? ENOMEM : EMFILE);
}

std::optional<socket_address> ip_address_in(const fi_info& entry, const void* bytes,
                                            std::size_t size) {
  const bool of_sockets = entry.addr_format == FI_SOCKADDR_IN ||
                          entry.addr_format == FI_SOCKADDR_IN6 || entry.addr_format == FI_SOCKADDR;
  return of_sockets ? socket_address::from(bytes, size) : std::nullopt;
}

const fi_info& choose_entry(const std::vector<const fi_info*>& entries, std::size_t local_rank) {
  const std::string_view name = entries.front()->fabric_attr->prov_name;
  std::vector<const fi_info*> own = entries;
  std::erase_if(own, [&](const fi_info* each) { return each->fabric_attr->prov_name != name; });
  const auto cards = fastest_cards(own);
  const bool has_addresses =
      ip_address_in(*own[0], own[0]->src_addr, own[0]->src_addrlen).has_value();
  if (is_software(name) || cards.empty() || (has_addresses && chosen_address())) {
    return on_best_interface(own);
  }
  if (cards.size() == 1) return *cards.begin()->second;
  std::vector<pci_address> places;
  places.reserve(cards.size());
  for (const auto& [place, entry] : cards) places.push_back(place);
  cpu_set_t processors{};
  ::sched_getaffinity(0, sizeof processors, &processors);
  return *cards.at(places[nearest_card(places, processors, local_rank, own_gpu())]);
}

// The system's copy can take long to load, so it comes first only where it could drive a card. Two
// copies cannot be mixed, as their dependencies have the same names, so the first that serves is
// used.
provider choose_provider(std::size_t local_rank, int processes) {
  occupy_closed_streams();
  static const bool is_chosen = is_site_copy_chosen();
  const std::vector<std::string> cards = rdma_cards();
  const std::vector<std::string> named = words_of(environment_value("FI_PROVIDER"), ",");
  const bool excludes = !named.empty() && named[0].starts_with('^');
  const bool needs_drivers =
      named.empty() || excludes ? !cards.empty() : !std::ranges::all_of(named, is_software);
  std::vector<shared_library*> copies{&site_copy, &private_copy};
  if (is_chosen) {
    copies.pop_back();
  } else if (!needs_drivers) {
    std::ranges::reverse(copies);
  }

  std::string problem;
  for (shared_library* const copy : copies) {
    try {
      provider best = best_of(*copy, local_rank, processes);
      best.why_library = is_chosen           ? "it is loaded, or on LD_LIBRARY_PATH"
                         : copy != copies[0] ? "no other copy works here"
                         : needs_drivers     ? "the system's copy has the drivers for cards"
                                             : "no card needs the system's drivers";
      if (needs_drivers && named.empty() && is_software(best.name())) {
        best.missed_card = text(
            "this host has an RDMA card ({}), but the job uses {}, because {}\n"
            "  install libfabric with the card's drivers, or set FI_PROVIDER=tcp to accept this",
            join_with(cards, ", "), best.name(),
            copy == &site_copy ? best.library.path() + " has no provider for it that works here"
                               : "the system has no libfabric.so.1 that works here");
      }
      return best;
    } catch (const error& refusal) {
      if (problem.empty() || copy->is_loaded()) problem = refusal.what();
    }
  }
  throw error{errc::other, problem};
}

std::vector<std::string> usable_providers(const libfabric& library) {
  const info_owner all = offers_of(library, *make_hints(library));
  std::vector<std::string> names;
  for (const fi_info* each : usable_in(all)) {
    if (std::ranges::count(names, each->fabric_attr->prov_name) == 0) {
      names.emplace_back(each->fabric_attr->prov_name);
    }
  }
  return names;
}

// Host and device endpoints talk to each other, so they must have one protocol.
std::optional<provider> twin_for_devices(const provider& model) {
  const info_owner hints = make_hints(model.library);
  hints->caps |= FI_HMEM;
  hints->domain_attr->mr_mode |= FI_MR_HMEM;
  info_owner entry = same_with(model, *hints);
  if (!entry) return std::nullopt;
  return provider{model.library, std::move(entry)};
}

}  // namespace mpixx::detail
