// The providers that libfabric's test double can stand for. FABRIC_DOUBLE_AS names one.
//
// The attributes are those that libfabric's sources give a caller with mpixx's hints.
#pragma once

#include <rdma/fabric.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace fabric_double {

enum class support : std::uint8_t { none, emulated, by_card };

/// What a completion queue offers to sleep on.
enum class waiting : std::uint8_t { descriptor, nothing, no_trywait, silent_descriptor };

struct model {
  std::string_view name;
  int protocol = FI_PROTO_UNSPEC;
  int modes = 0;
  int modes_if_offered = 0;
  int modes_for_rma = 0;
  std::size_t largest_inject;
  std::size_t largest_message = SIZE_MAX;
  std::size_t key_size = 8;
  std::size_t address_size = 0;  ///< This is 0 where tcp's serves.
  support rma = support::none;
  support atomics = support::none;
  waiting wait = waiting::descriptor;
};

inline constexpr int basic_modes = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
inline constexpr int every_mode = basic_modes | FI_MR_LOCAL | FI_MR_ENDPOINT;

inline constexpr std::array models{
    // These two are no real providers, and demand all that any may.
    model{.name = "tcp", .modes = every_mode, .largest_inject = 128},
    model{.name = "strict",
          .modes = every_mode,
          .largest_inject = 64,
          .largest_message = 1 << 20,
          .rma = support::by_card,
          .atomics = support::by_card},
    // verbs_info.c and rxm_init.c. The largest message is the port's, here a ConnectX's.
    model{.name = "verbs;ofi_rxm",
          .protocol = FI_PROTO_RXM,
          .modes = basic_modes | FI_MR_LOCAL,
          .largest_inject = 16384,
          .largest_message = 1 << 30,
          .key_size = 4,
          .rma = support::by_card,
          .atomics = support::emulated},
    // efa_prov_info.c, efa_user_info.c and fi_efa(7), with transfers through shm left on.
    model{.name = "efa",
          .protocol = FI_PROTO_EFA,
          .modes = basic_modes,
          .modes_if_offered = FI_MR_LOCAL,
          .largest_inject = 4096,
          .key_size = 4,
          .rma = support::by_card,
          .atomics = support::emulated,
          .wait = waiting::nothing},
    // cxip_info.c. A remote address is an offset.
    model{.name = "cxi",
          .protocol = FI_PROTO_CXI,
          .modes = FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT,
          .largest_inject = 192,
          .largest_message = UINT32_MAX,
          .rma = support::by_card,
          .atomics = support::by_card},
    // fi_opx_domain.c and fi_opx_ep.c.
    model{.name = "opx",
          .protocol = FI_PROTO_OPX,
          .largest_inject = 16,
          .rma = support::emulated,
          .atomics = support::emulated,
          .wait = waiting::nothing},
    // ucx_init.c and ucx_fabric.c.
    model{.name = "ucx",
          .protocol = FI_PROTO_UCX,
          .modes_for_rma = basic_modes | FI_MR_RAW,
          .largest_inject = 1024,
          .key_size = 64,
          .address_size = 1024,
          .rma = support::by_card,
          .wait = waiting::no_trywait},
    // psmx3_attr.c and psmx3_wait.c.
    model{.name = "psm3",
          .protocol = FI_PROTO_PSMX3,
          .largest_inject = 64,
          .largest_message = 0xffff'f000,
          .rma = support::emulated,
          .atomics = support::emulated,
          .wait = waiting::silent_descriptor},
};

inline const model& modelled = []() -> const model& {
  const char* const wanted = std::getenv("FABRIC_DOUBLE_AS");
  for (const model& each : models) {
    if (wanted == nullptr || each.name.starts_with(wanted)) return each;
  }
  std::abort();
}();

/// tcp has no atomics, so ofi_rxm's stand for a card's.
inline const char* const real_provider =
    modelled.atomics == support::by_card ? "tcp;ofi_rxm" : "tcp";

}  // namespace fabric_double
