// Asks hwloc for the levels of this machine, and carries them between hosts as text.
#include "launch/placement/machine.hpp"

#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <numeric>
#include <set>

#include "mpixx/core/base/strings.hpp"
#include "mpixx/core/topology/hwloc.hpp"

namespace mpixx::launch {
namespace {

using detail::fail;
using detail::text;

constexpr std::size_t longest_list = 65536;
/// This gives hwloc's type for each `level`.
constexpr std::array<hwloc_obj_type_t, level_names.size()> hwloc_types{
    HWLOC_OBJ_MACHINE, HWLOC_OBJ_PACKAGE, HWLOC_OBJ_NUMANODE, HWLOC_OBJ_L3CACHE,
    HWLOC_OBJ_L2CACHE, HWLOC_OBJ_L1CACHE, HWLOC_OBJ_CORE,     HWLOC_OBJ_PU};

bool is_cache(level kind) { return kind >= level::l3cache && kind <= level::l1cache; }

/// The result is empty on a machine with more processors than a `cpu_set_t` holds.
processors affinity() {
  cpu_set_t mask{};
  processors allowed;
  if (::sched_getaffinity(0, sizeof mask, &mask) != 0) return allowed;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &mask)) allowed.push_back(processor);
  }
  return allowed;
}

/// Each processor goes to the first object that has it, since NUMA nodes with another kind of
/// memory share their processors with the usual ones.
std::vector<processors> objects_in(hwloc_topology_t topology, hwloc_obj_type_t type,
                                   processors left) {
  std::vector<processors> objects;
  const auto contains = HWLOC(bitmap_isset);
  const int depth = HWLOC(get_type_depth)(topology, type);
  for (hwloc_obj_t object = HWLOC(get_obj_by_depth)(topology, depth, 0); object != nullptr;
       object = object->next_cousin) {
    const auto is_inside = [&](int processor) { return contains(object->cpuset, processor) != 0; };
    processors own;
    std::ranges::copy_if(left, std::back_inserter(own), is_inside);
    std::erase_if(left, is_inside);
    if (!own.empty()) objects.push_back(std::move(own));
  }
  return objects;
}

}  // namespace

std::vector<int> numbers_in(std::string_view list) {
  std::vector<int> numbers;
  for (const std::string_view range : detail::parts_of(list, ',')) {
    const int first = detail::parse_integer(range.substr(0, range.find('-'))).value_or(-1);
    const int last = detail::parse_integer(range.substr(range.find('-') + 1)).value_or(-1);
    if (first < 0 || last < first || numbers.size() + last >= longest_list) {
      fail(errc::arg, "{:.80?} is no list of processors such as 0-3,8", list);
    }
    for (int number = first; number <= last; ++number) numbers.push_back(number);
  }
  return numbers;
}

std::string list_of(const std::vector<int>& numbers) {
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    while (last + 1 < numbers.size() && numbers[last + 1] == numbers[last] + 1) ++last;
    ranges.push_back(first == last ? text("{}", numbers[first])
                                   : text("{}-{}", numbers[first], numbers[last]));
  }
  return detail::join_with(ranges, ",");
}

machine::machine() : levels_{{{affinity()}}}, is_own_{true} {
  if (detail::environment_value("HWLOC_SYNTHETIC").empty()) return;
  processors& all = levels_.front().front();
  all.resize(CPU_SETSIZE);
  std::iota(all.begin(), all.end(), 0);
  discover(true);
  all.clear();
  for (const processors& thread : objects(level::hwthread)) all.push_back(thread.front());
  std::ranges::sort(all);
}

machine::machine(std::string_view description) {
  const std::vector<std::string_view> lists = detail::parts_of(description, '/');
  for (std::size_t kind = 0; kind < std::min(lists.size(), levels_.size()); ++kind) {
    for (const std::string_view object : detail::parts_of(lists[kind], ';')) {
      levels_[kind].push_back(numbers_in(object));
    }
  }
  levels_.front().resize(1);
}

std::string machine::description() const {
  try {
    if (is_own_) discover(true);
  } catch (const error&) {  // NOLINT(bugprone-empty-catch): a job that is not bound needs no hwloc.
  }
  std::vector<std::string> lists;
  for (const auto& objects : levels_) {
    std::vector<std::string> each;
    std::ranges::transform(objects, std::back_inserter(each), list_of);
    lists.push_back(detail::join_with(each, ";"));
  }
  return detail::join_with(lists, "/");
}

machine machine::confined_to(const processors& kept) const {
  machine part{description()};
  const std::set<int> wanted{kept.begin(), kept.end()};
  for (auto& objects : part.levels_) {
    for (processors& object : objects) {
      std::erase_if(object, [&](int processor) { return !wanted.contains(processor); });
    }
    std::erase(objects, processors{});
  }
  return part;
}

const std::vector<processors>& machine::objects(level kind) const {
  const auto& found = levels_[static_cast<int>(kind)];
  if (found.empty() && is_own_) discover(is_cache(kind));
  if (!found.empty()) return found;
  // Some virtual machines and boards report neither cores nor packages.
  if (kind == level::core) return objects(level::hwthread);
  if (kind == level::package) return objects(level::host);
  fail(errc::arg, "hwloc finds no {} to place ranks on; --bind-to none leaves them unbound",
       name_of(kind));
}

// Caches are left out unless they are wanted, because Linux describes each in several files.
void machine::discover(bool with_caches) const {
  const detail::machine_topology owner = detail::start_topology();
  hwloc_topology_t topology = owner.get();
  HWLOC(topology_set_all_types_filter)(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  // A NUMA node has the processors of its parent, which may have to be a group.
  HWLOC(topology_set_type_filter)(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
  for (std::size_t kind = 1; kind < levels_.size(); ++kind) {
    if (is_cache(static_cast<level>(kind)) && !with_caches) continue;
    HWLOC(topology_set_type_filter)(topology, hwloc_types[kind], HWLOC_TYPE_FILTER_KEEP_ALL);
  }
  if (HWLOC(topology_load)(topology) != 0) {
    if (!levels_.back().empty()) return;
    for (const int processor : allowed()) levels_.back().push_back({processor});
    return;
  }
  for (std::size_t kind = 1; kind < levels_.size(); ++kind) {
    if (levels_[kind].empty()) levels_[kind] = objects_in(topology, hwloc_types[kind], allowed());
  }
}

}  // namespace mpixx::launch
