// The state of a type that a constructor made: its arguments, their meaning, and its layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mpixx/core/datatype/arithmetic.hpp"
#include "mpixx/core/datatype/type_object.hpp"
#include "mpixx/type/datatype.hpp"

namespace mpixx::detail {

/// What every constructor means: `count` blocks, each of consecutive elements of some type.
struct block_list {
  std::int64_t count = 1;
  std::span<const std::int64_t> lengths = {};  ///< One for all blocks, or one each. If empty, 1.
  std::span<const std::int64_t> displacements = {};  ///< In units. If empty, block `i` is at `i`.
  std::int64_t unit = 1;                             ///< In bytes.
  std::span<const datatype> types = {};              ///< One for all blocks, or one each.

  /// Whether all blocks repeat the first one, so that they need not be visited one by one.
  [[nodiscard]] bool is_strided() const noexcept { return displacements.empty(); }

  [[nodiscard]] std::int64_t length(std::int64_t block) const noexcept {
    return lengths.empty() ? 1 : lengths[lengths.size() == 1 ? 0 : block];
  }
  [[nodiscard]] std::int64_t displacement(std::int64_t block) const {
    return checked_product(is_strided() ? block : displacements[block], unit);
  }
  [[nodiscard]] const type_state& type(std::int64_t block) const noexcept {
    return types[types.size() == 1 ? 0 : block].state();
  }
};

/// A constructor's arguments, in the order of its parameters.
struct constructor_call {
  mpixx::combiner combiner = combiner::dup;
  count_form form = count_form::plain;
  std::vector<std::int64_t> numbers = {};
  std::vector<datatype> types = {};
};

/// The nodes of several layouts, each of which extends the previous one. Nodes are added only
/// within the vector's capacity, so none ever moves or changes, and a reader needs no lock.
struct shared_nodes {
  std::mutex mutex;
  std::vector<layout_node> all;
};

struct derived_type : type_object, std::enable_shared_from_this<derived_type> {
  constructor_call arguments;
  block_list blocks;    ///< Points into `arguments`, or at `equivalent`.
  datatype equivalent;  ///< For an array or f90 constructor, the same type map from simpler ones.

  /// A marked bound comes from resizing, MPI_LB or MPI_UB, and overrides that of any data.
  bool lower_is_marked = false;
  bool upper_is_marked = false;
  /// How deeply constructors nest, and the part in which they nest most deeply, if that is derived.
  /// Blocks without data do not count.
  std::int64_t depth = 1;
  const derived_type* deepest_part = nullptr;
  /// If all the blocks' signatures repeat that of one type, this is the innermost such type.
  const type_state* signature_unit = nullptr;
  std::int64_t basic_elements = 0;
  std::int64_t external_size = 0;

  mutable std::mutex mutex;             ///< Lets threads race to commit or to encode.
  std::shared_ptr<shared_nodes> nodes;  ///< Holds `layout`, unless that is a constant.
  mutable std::uint64_t wire_id = 0;
  mutable std::vector<std::byte> wire_bytes;
  derived_type* next_to_delete = nullptr;
};

inline const derived_type& as_derived(const type_state& type) noexcept {
  return static_cast<const derived_type&>(type);
}

/// A type whose signature, repeated, is that of `type`: a predefined type, or a struct whose blocks
/// differ. It lets a walk skip any number of enclosing constructors in one step.
inline const type_state& signature_unit_of(const type_state& type) noexcept {
  if (type.element) return state_of(*type.element);
  const derived_type& derived = as_derived(type);
  return derived.signature_unit != nullptr ? *derived.signature_unit : derived;
}

/// How the extent of a type without markers is padded. An ABI sets its own when it is loaded.
enum class padding_rule : std::uint8_t {
  standard,  ///< The span of the data is rounded up to the type's alignment.
  mpich,     ///< Only a struct of different types is rounded up.
  open_mpi,  ///< The span of the parts, each with its own padding, is rounded up.
};
extern constinit padding_rule padding;

/// Starts a type. The caller sets `blocks` and passes it to `finish_type`.
std::shared_ptr<derived_type> start_type(constructor_call arguments);

/// Checks the blocks and computes size and bounds. `markers` replaces the bounds, as resizing does.
datatype finish_type(std::shared_ptr<derived_type> type, std::optional<bounds> markers = {});

/// A type that reports `arguments` and otherwise equals `equivalent`.
datatype reported_as(constructor_call arguments, const datatype& equivalent);

/// Builds a type's layout, and so commits it. The caller holds the type's mutex. This takes time
/// and memory in proportion to the constructors' arguments, whatever the type's size.
void build_layout(derived_type& type);

/// Gives a type with known size and extent its layout, and so commits it.
void adopt_layout(type_state& type, layout_view layout) noexcept;

/// Names a type in an error's text.
std::string description_of(const type_state& type);

}  // namespace mpixx::detail
