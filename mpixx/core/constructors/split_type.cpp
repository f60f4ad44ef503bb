// Splits a communicator by what its processes share.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/comm/session_state.hpp"
#include "mpixx/core/constructors/constructors.hpp"
#include "mpixx/core/engine/lane.hpp"
#include "mpixx/core/topology/hardware.hpp"

namespace mpixx::detail {
namespace {

using color = std::optional<std::uint64_t>;

/// The lowest of the communicator's processes that share memory with this one.
std::uint64_t node_color(const comm_state& comm) {
  process_id least = comm.engine.self();
  for (const group* side : {&comm.local, &comm.remote}) {
    for (int rank = 0; rank < side->size(); ++rank) {
      if (comm.engine.transports.on_this_machine(side->member(rank)))
        least = std::min(least, side->member(rank));
    }
  }
  return least.bits();
}

constexpr std::string_view resource_key = "mpi_hw_resource_type";
constexpr std::string_view whole_node = "mpi_shared_memory";

/// Compares a level's name with `name`, ignoring case and the prefix "hwloc://".
bool is_named(const hardware_level& level, std::string_view name) noexcept {
  const auto bare = [](std::string_view full) { return full.substr(full.rfind('/') + 1); };
  return same_but_for_case(bare(level.name), bare(name));
}

/// The color of the named resource that this process is bound to, unique within its node.
color resource_color(std::optional<std::string_view> name) {
  if (!name) return std::nullopt;
  if (name == whole_node) return 0;
  for (const hardware_level& level : hardware_levels()) {
    if (is_named(level, *name)) return level.instance;
  }
  return std::nullopt;
}

/// Splits at the first level that divides `parent`, and names that level in the result's hints.
std::shared_ptr<comm_state> split_unguided(comm_state& parent, int key) {
  auto made = split_by(parent, node_color(parent), key);
  const auto is_whole = [&] {
    return made && made->size() == parent.size() && made->remote.size() == parent.remote.size();
  };
  std::string name{whole_node};
  // Either every rank finds that the split kept all ranks together, or none does.
  for (const hardware_level& level :
       is_whole() ? hardware_levels() : std::vector<hardware_level>{}) {
    made = split_by(parent, level.instance, key);
    name = level.name;
    if (!is_whole()) break;
  }
  if (!made || is_whole()) return nullptr;
  made->hints.set(resource_key, name);
  return made;
}

color process_set_color(std::string_view name) {
  const group* const members = find_process_set(*runtime::current(), name);
  return members != nullptr ? color{members->member(0).bits()} : std::nullopt;
}

}  // namespace

std::shared_ptr<comm_state> split_type(comm_state& parent, split_kind kind, int key,
                                       const info& hints) {
  switch (kind) {
    case split_kind::none:
      return split_by(parent, std::nullopt, key);
    case split_kind::shared:
      return split_by(parent, node_color(parent), key);
    case split_kind::hardware_unguided:
      return split_unguided(parent, key);
    case split_kind::resource_guided:
      if (const auto name = hints.get("mpi_pset_name")) {
        return split_by(parent, process_set_color(*name), key);
      }
      [[fallthrough]];
    case split_kind::hardware_guided: {
      // Ranks that pass MPI_UNDEFINED take part only in the first split.
      const auto node = split_by(parent, node_color(parent), key);
      return node ? split_by(*node, resource_color(hints.get(resource_key)), 0) : nullptr;
    }
  }
  fail(errc::arg, "invalid split type {}: it must be an MPI_COMM_TYPE_ constant or MPI_UNDEFINED",
       static_cast<int>(kind));
}

}  // namespace mpixx::detail
