// The categories that variables and events are sorted into.
#pragma once

#include <array>
#include <vector>

#include "mpixx/core/tool/interface.hpp"

namespace mpixx::detail::tool {

/// The categories, in the order of `enum category`.
inline constexpr auto categories = std::to_array<item>({
    {"mpixx", category::all, "everything that mpixx shows to tools"},
    {"settings", category::all, "the settings, which are read from the environment"},
    {"messages", category::all, "messages, including those of collectives"},
    {"waiting", category::all, "how ranks wait"},
    {"collectives", category::all, "collective operations"},
    {"files", category::all, "what MPI-IO asks of the system"},
});

/// The indices of those `items` that are in a category.
std::vector<int> members(const auto& items, int category_index) {
  const item& parent = item_at(categories, category_index);
  std::vector<int> found;
  for (int each = 0; each < std::ssize(items); ++each) {
    if (items[each].parent == static_cast<category>(category_index) && &items[each] != &parent) {
      found.push_back(each);
    }
  }
  return found;
}

}  // namespace mpixx::detail::tool
