// Size, bounds and element type of a list of blocks, by the standard's rules for type maps.
#include "mpixx/core/datatype/derived_type.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "mpixx/core/base/findings.hpp"
#include "mpixx/core/datatype/signature.hpp"

namespace mpixx::detail {
namespace {

/// Some elements of one type.
struct placed_elements {
  /// Includes the listed blocks from `first` up to `end`, all of which have this type.
  [[gnu::flatten]] void include(const block_list& blocks, std::int64_t first, std::int64_t end) {
    const std::int64_t rising = std::max<std::int64_t>(type->extent, 0);
    const std::int64_t falling = std::min<std::int64_t>(type->extent, 0);
    const bool has_data = type->size != 0;
    // Local copies stay in registers.
    auto [lower, upper] = origins;
    std::int64_t sum = count;
    for (std::int64_t i = first; i < end; ++i) {
      const std::int64_t length = blocks.length(i);
      if (length == 0) continue;
      const std::int64_t start = blocks.displacement(i);
      lower = std::min(lower, checked_sum(start, checked_product(length - 1, falling)));
      upper = std::max(upper, checked_sum(start, checked_product(length - 1, rising)));
      sum = has_data ? checked_sum(sum, length) : 1;
    }
    origins = {lower, upper};
    count = sum;
  }

  const type_state* type = nullptr;
  std::int64_t count = 0;  ///< For a type without data, this only says whether there are any.
  bounds origins = {};     ///< The least and the greatest displacement of an element.
};

/// The least and the greatest displacement of a block. There is at least one block.
bounds starts_of(const block_list& blocks) {
  bounds units{0, blocks.count - 1};
  if (!blocks.is_strided()) {
    units = {};
    for (const std::int64_t each : blocks.displacements) units.include({each, each});
  }
  const std::int64_t first = checked_product(units.lower, blocks.unit);
  const std::int64_t last = checked_product(units.upper, blocks.unit);
  return {std::min(first, last), std::max(first, last)};
}

/// Adds up a type from its blocks.
class measure {
 public:
  explicit measure(derived_type& type) : type_{type} {}

  void add(const block_list& blocks) {
    if (blocks.count == 0) return;
    if (blocks.types.size() > 1) return add_mixed(blocks);
    placed_elements all{&blocks.type(0)};
    if (blocks.lengths.size() > 1) {
      all.include(blocks, 0, blocks.count);
    } else if (const std::int64_t length = blocks.length(0); length != 0) {
      all.origins = starts_of(blocks).repeated(length, all.type->extent);
      all.count = all.type->size == 0 ? 1 : checked_product(length, blocks.count);
    }
    add(all);
  }

  /// A long struct usually has few types, so each type's blocks are gathered before they are added.
  void add_mixed(const block_list& blocks) {
    std::array<placed_elements, 8> gathered;
    std::size_t oldest = 0;
    for (std::int64_t i = 0; i < blocks.count; ++i) {
      auto* found = std::ranges::find(gathered, &blocks.type(i), &placed_elements::type);
      if (found == gathered.end()) {
        found = &gathered[oldest++ % gathered.size()];
        add(std::exchange(*found, {&blocks.type(i)}));
      }
      found->include(blocks, i, i + 1);
    }
    for (const placed_elements& each : gathered) add(each);
  }

  void add(const placed_elements& added) {
    if (added.count == 0) return;
    const type_state& old = *added.type;
    const auto place = [&](std::int64_t lower, std::int64_t extent) {
      const bounds one = bounds::of(lower, extent);
      return bounds{checked_sum(one.lower, added.origins.lower),
                    checked_sum(one.upper, added.origins.upper)};
    };
    const bool marks_lower =
        old.named ? old.element == predefined::lb : as_derived(old).lower_is_marked;
    const bool marks_upper =
        old.named ? old.element == predefined::ub : as_derived(old).upper_is_marked;
    if (marks_lower || marks_upper) {
      if (old.named)
        tolerate("MPI-3 removed {}\n  use MPI_Type_create_resized", description_of(old));
      const bounds marks = place(old.lower_bound, old.extent);
      if (marks_lower) markers_.lower = std::min(markers_.lower, marks.lower);
      if (marks_upper) markers_.upper = std::max(markers_.upper, marks.upper);
      type_.lower_is_marked |= marks_lower;
      type_.upper_is_marked |= marks_upper;
    }
    if (old.size == 0) return;

    data_.include(place(old.true_lower_bound, old.true_extent));
    if (padding == padding_rule::open_mpi) parts_.include(place(old.lower_bound, old.extent));
    const bool agrees = type_.size == 0 || type_.element == old.element;
    type_.element = agrees ? old.element : std::nullopt;
    const type_state* const unit = &signature_unit_of(old);
    type_.signature_unit = type_.size == 0 || type_.signature_unit == unit ? unit : nullptr;
    if (!old.named && as_derived(old).depth >= type_.depth) {
      type_.deepest_part = &as_derived(old);
      type_.depth = type_.deepest_part->depth + 1;
    }
    type_.alignment = std::max(type_.alignment, old.alignment);
    const std::int64_t elements = added.count;
    type_.size = checked_sum(type_.size, checked_product(elements, old.size));
    // Neither of these sums can overflow, since neither exceeds the size.
    type_.basic_elements += elements * basic_elements_of(old);
    type_.external_size += elements * external_size_of(old);
  }

  void set_markers(const bounds& markers) {
    type_.lower_is_marked = type_.upper_is_marked = true;
    markers_ = markers;
  }

  void finish() {
    if (type_.size != 0) {
      type_.true_lower_bound = data_.lower;
      type_.true_extent = data_.extent();
    }
    if (type_.element) type_.element_size = state_of(*type_.element).size;
    bounds outer = markers_;
    if (!type_.lower_is_marked && !type_.upper_is_marked) {
      outer = bounds::of(type_.true_lower_bound, padded_extent());
    } else if (!type_.lower_is_marked) {
      outer.lower = std::min(data_.lower, markers_.upper);
    } else if (!type_.upper_is_marked) {
      outer.upper = std::max(data_.upper, markers_.lower);
    }
    type_.lower_bound = outer.lower;
    type_.extent = outer.extent();
  }

 private:
  [[nodiscard]] std::int64_t padded_extent() const {
    const auto parts = type_.blocks.types;
    const auto is_like_first = [&](const datatype& part) {
      return &part.state() == &parts[0].state();
    };
    if (padding == padding_rule::mpich && type_.size != 0 &&
        std::ranges::all_of(parts, is_like_first)) {
      return checked_sum(type_.true_extent, parts[0].extent() - parts[0].true_extent());
    }
    const bool spans_parts = padding == padding_rule::open_mpi && type_.size != 0;
    return round_up(spans_parts ? parts_.extent() : type_.true_extent, type_.alignment);
  }

  derived_type& type_;
  bounds data_;
  bounds parts_;
  bounds markers_;
};

void check_counts(const block_list& blocks) {
  if (blocks.count < 0) fail(errc::count, "count {} is negative", blocks.count);
  const auto lengths = blocks.lengths;
  const auto bad = std::ranges::find_if(lengths, [](std::int64_t length) { return length < 0; });
  if (bad != lengths.end()) {
    fail(errc::arg, "block {} has the negative length {}", bad - lengths.begin(), *bad);
  }
}

/// Deleting a type may release the last reference to its parts. They wait in a list, and the
/// outermost call deletes them in turn, so that the stack does not grow with the nesting.
void delete_type(derived_type* type) noexcept {
  static constinit thread_local derived_type* waiting = nullptr;
  static constinit thread_local bool deleting = false;
  type->next_to_delete = std::exchange(waiting, type);
  if (std::exchange(deleting, true)) return;
  while (waiting != nullptr) {
    const derived_type* const first = waiting;
    waiting = first->next_to_delete;
    delete first;
  }
  deleting = false;
}

}  // namespace

constinit padding_rule padding = padding_rule::standard;

std::shared_ptr<derived_type> start_type(constructor_call arguments) {
  std::shared_ptr<derived_type> type{new derived_type, delete_type};
  type->arguments = std::move(arguments);
  type->blocks.types = type->arguments.types;
  return type;
}

datatype finish_type(std::shared_ptr<derived_type> type, std::optional<bounds> markers) {
  const block_list& blocks = type->blocks;
  check_counts(blocks);

  measure total{*type};
  total.add(blocks);
  if (markers) total.set_markers(*markers);
  total.finish();
  return datatype{std::move(type)};
}

datatype reported_as(constructor_call arguments, const datatype& equivalent) {
  auto type = start_type(std::move(arguments));
  type->equivalent = equivalent;
  type->blocks.types = {&type->equivalent, 1};
  return finish_type(std::move(type));
}

void adopt_layout(type_state& type, layout_view layout) noexcept {
  type.layout = layout;
  type.single_run = layout.empty() || layout.back().is_run();
  type.dense = type.single_run && (type.size == type.extent || type.size == 0);
  type.committed = true;
}

std::string description_of(const type_state& type) {
  if (type.named && type.element) return std::string{name_of(*type.element)};
  if (!object_of(type).name.empty()) return text("datatype \"{}\"", object_of(type).name);
  if (type.element) return text("a derived datatype of {}", name_of(*type.element));
  return "a derived datatype";
}

std::shared_ptr<const type_state> type_state::share_derived() const {
  return as_derived(*this).shared_from_this();
}

}  // namespace mpixx::detail
