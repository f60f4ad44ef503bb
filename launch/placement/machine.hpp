// The processors of one host that a job may use, grouped by each level of its hardware.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace mpixx::launch {

/// Processors (hardware threads), by the kernel's numbers.
using processors = std::vector<int>;

enum class level : std::uint8_t { host, package, numa, l3cache, l2cache, l1cache, core, hwthread };

inline constexpr auto level_names = std::to_array<std::string_view>(
    {"node", "package", "numa", "l3cache", "l2cache", "l1cache", "core", "hwthread"});

constexpr std::string_view name_of(level kind) { return level_names[static_cast<int>(kind)]; }

/// Reads a list such as `0-3,8`, and keeps its order.
std::vector<int> numbers_in(std::string_view list);
/// Writes a list as `numbers_in` reads it.
std::string list_of(const std::vector<int>& numbers);

class machine {
 public:
  /// Describes what this process may use. Under HWLOC_SYNTHETIC it is all of the made-up machine.
  machine();
  /// Reads another host's `description`.
  explicit machine(std::string_view description);

  [[nodiscard]] std::string description() const;
  [[nodiscard]] machine confined_to(const processors& kept) const;

  /// Gives every processor, in ascending order. Only this call never loads hwloc.
  [[nodiscard]] const processors& allowed() const { return levels_.front().front(); }
  /// Gives a level's objects in hwloc's logical order, and throws if there are none.
  [[nodiscard]] const std::vector<processors>& objects(level kind) const;

 private:
  void discover(bool with_caches) const;

  /// The levels of this process's own machine are filled in when they are first asked for.
  mutable std::array<std::vector<processors>, level_names.size()> levels_;
  bool is_own_ = false;
};

}  // namespace mpixx::launch
