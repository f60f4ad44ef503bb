// Splits a communicator by what its processes share.
#include <algorithm>
#include <optional>
#include <string_view>

#include "mpixx/base/fail.hpp"
#include "mpixx/comm/constructors.hpp"
#include "mpixx/engine/lane.hpp"

namespace mpixx::detail {
namespace {

using color = std::optional<std::uint64_t>;

/// The least of the communicator's processes that share memory with this one.
std::uint64_t machine_of(const comm_state& comm) {
  process_id least = comm.home.self();
  for (const group* side : {&comm.local, &comm.remote}) {
    for (int rank = 0; rank < side->size(); ++rank) {
      if (comm.home.on_this_machine(side->member(rank)))
        least = std::min(least, side->member(rank));
    }
  }
  return least.bits();
}

color resource_color(const comm_state& parent, const info& hints) {
  return hints.get("mpi_hw_resource_type") == "mpi_shared_memory" ? color{machine_of(parent)}
                                                                  : std::nullopt;
}

color process_set_color(process_id self, std::string_view name) {
  if (name == "mpi://WORLD") return self.job;
  return name == "mpi://SELF" ? color{self.bits()} : std::nullopt;
}

}  // namespace

std::shared_ptr<comm_state> split_type(comm_state& parent, split_kind kind, int key,
                                       const info& hints) {
  switch (kind) {
    case split_kind::none:
      return split_by(parent, std::nullopt, key);
    case split_kind::shared:
      return split_by(parent, machine_of(parent), key);
    case split_kind::hardware_unguided: {
      // The result must be a strict subset.
      auto made = split_by(parent, machine_of(parent), key);
      return made && made->size() < parent.size() ? made : nullptr;
    }
    case split_kind::resource_guided:
      if (const auto name = hints.get("mpi_pset_name")) {
        return split_by(parent, process_set_color(parent.home.self(), *name), key);
      }
      [[fallthrough]];
    case split_kind::hardware_guided:
      return split_by(parent, resource_color(parent, hints), key);
  }
  fail(errc::arg, "invalid split type {}: it must be an MPI_COMM_TYPE_ constant or MPI_UNDEFINED",
       static_cast<int>(kind));
}

}  // namespace mpixx::detail
