// Builds the states of the named types at compile time.
#include "mpixx/type/predefined.hpp"

#include <algorithm>

#include "mpixx/core/datatype/arithmetic.hpp"
#include "mpixx/core/datatype/predefined_facts.hpp"
#include "mpixx/core/datatype/type_object.hpp"

namespace mpixx::detail {
namespace {

static_assert(std::ranges::all_of(predefined_table,
                                  [](const auto& row) { return &facts_of(row.type) == &row; }),
              "the table is in the order of the enumeration");

constexpr std::int64_t alignment_of(const predefined_facts& facts) {
  if (facts.is_pair()) {
    return std::max(alignment_of(facts_of(facts.value)), alignment_of(facts_of(facts.index)));
  }
  return facts.format == number_format::long_double ? alignof(long double)
                                                    : std::max(facts.width, 1);
}

/// Two runs and their root, of which a type without a gap needs only the root.
using named_layout = std::array<layout_node, 3>;

constexpr named_layout layout_of(const predefined_facts& facts) {
  if (!facts.is_pair()) return {{{}, {}, {.size = std::int64_t{facts.width} * facts.parts()}}};
  const std::int64_t value = facts_of(facts.value).width;
  const std::int64_t index = facts_of(facts.index).width;
  if (value % index == 0) return {{{}, {}, {.size = value + index}}};
  return {{{.size = value},
           {.displacement = round_up(value, index), .size = index, .start = value},
           {.size = value + index, .children = 2}}};
}

constexpr auto named_layouts = [] {
  std::array<named_layout, predefined_count> layouts{};
  std::ranges::transform(predefined_table, layouts.begin(), layout_of);
  return layouts;
}();

constexpr void describe(const predefined_facts& facts, type_state& state) {
  const named_layout& nodes = named_layouts[static_cast<std::size_t>(facts.type)];
  const layout_node& root = nodes.back();
  state.size = root.size;
  state.true_extent = root.is_leaf() ? root.size : nodes[1].displacement + nodes[1].size;
  state.alignment = alignment_of(facts);
  state.extent = round_up(state.true_extent, state.alignment);
  state.committed = true;
  state.single_run = root.is_leaf();
  state.dense = state.extent == state.size;
  state.named = true;
  state.element = facts.type;
  state.element_size = state.size;
  state.layout = layout_view{nodes}.last(root.size == 0 ? 0 : root.is_leaf() ? 1 : 3);
}

/// A constant cannot own a long string, so this sets the names before ordinary static constructors.
[[gnu::constructor(101)]] void name_predefined_types() {
  for (const predefined_facts& facts : predefined_table)
    object_of(state_of(facts.type)).name = facts.name;
}

/// As a member of a union, the array is never destroyed.
union predefined_state_table {
  constexpr predefined_state_table() noexcept : states{} {
    for (std::size_t i = 0; i < predefined_count; ++i) describe(predefined_table[i], states[i]);
  }
  ~predefined_state_table() {}  // NOLINT(modernize-use-equals-default): that would be deleted.

  // A std::array would need a temporary, which a constant cannot have of this type.
  type_object states[predefined_count];  // NOLINT(*-avoid-c-arrays)
};

constinit predefined_state_table table;

}  // namespace

constinit const std::array<type_state*, predefined_count> predefined_types = [] {
  std::array<type_state*, predefined_count> all{};
  for (std::size_t i = 0; i < predefined_count; ++i) all[i] = &table.states[i];
  return all;
}();

}  // namespace mpixx::detail

std::string_view mpixx::name_of(predefined type) noexcept { return detail::facts_of(type).name; }
