// Datatypes: the standard's constructors and queries.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "mpixx/detail/standard_library.hpp"
#include "mpixx/type/detail/type_state.hpp"
#include "mpixx/type/predefined.hpp"

namespace mpixx {

// The values of these enumerations are those of the standard ABI.

/// The constructor that made a datatype.
enum class combiner : int {
  named = 101,
  dup,
  contiguous,
  vector,
  hvector,
  indexed,
  hindexed,
  indexed_block,
  hindexed_block,
  struct_,
  subarray,
  darray,
  f90_real,
  f90_complex,
  f90_integer,
  resized,
  value_index,
};
enum class array_order : int { c = 12, fortran = 15 };
enum class distribution : int { none = 16, block, cyclic };
enum class type_class : int { integer = 192, real, complex };

/// MPI_DISTRIBUTE_DFLT_DARG. The standard ABI's value, 19, is also a valid block size, so the
/// bindings translate it.
inline constexpr int default_distribution = -49767;

/// Whether a call is the `int` form or the large-count (`_c`) form. It decides only how a
/// constructor's arguments are reported back.
enum class count_form : bool { plain, large };

struct type_envelope {
  std::int64_t integers = 0;
  std::int64_t addresses = 0;
  std::int64_t large_counts = 0;
  std::int64_t datatypes = 0;
  mpixx::combiner combiner = combiner::named;
};

struct type_contents;

/// A copy shares the type. A type stays alive while a value, another type or an operation uses it.
class datatype {
 public:
  using counts = std::span<const std::int64_t>;

  // NOLINTNEXTLINE(google-explicit-constructor): a predefined type is a datatype.
  datatype(predefined type = predefined::byte) noexcept
      : state_{std::shared_ptr<void>{}, &detail::state_of(type)} {}
  explicit datatype(std::shared_ptr<detail::type_state> state) noexcept
      : state_{std::move(state)} {}
  explicit datatype(const detail::type_state& state)
      : state_{std::const_pointer_cast<detail::type_state>(state.share())} {}

  /// The committed type of a C++ type. Defined in type_map.hpp.
  template <class T>
  static datatype of();

  static datatype contiguous(std::int64_t count, const datatype& old,
                             count_form form = count_form::plain);
  static datatype vector(std::int64_t count, std::int64_t block_length, std::int64_t stride,
                         const datatype& old, count_form form = count_form::plain);
  static datatype hvector(std::int64_t count, std::int64_t block_length, std::int64_t stride,
                          const datatype& old, count_form form = count_form::plain);
  static datatype indexed(counts block_lengths, counts displacements, const datatype& old,
                          count_form form = count_form::plain);
  static datatype hindexed(counts block_lengths, counts displacements, const datatype& old,
                           count_form form = count_form::plain);
  static datatype indexed_block(std::int64_t block_length, counts displacements,
                                const datatype& old, count_form form = count_form::plain);
  static datatype hindexed_block(std::int64_t block_length, counts displacements,
                                 const datatype& old, count_form form = count_form::plain);
  static datatype structure(counts block_lengths, counts displacements,
                            std::span<const datatype> types, count_form form = count_form::plain);
  static datatype subarray(counts sizes, counts subsizes, counts starts, array_order order,
                           const datatype& old, count_form form = count_form::plain);
  static datatype darray(int size, int rank, counts global_sizes,
                         std::span<const distribution> distributions,
                         std::span<const int> arguments, std::span<const int> grid,
                         array_order order, const datatype& old,
                         count_form form = count_form::plain);
  static datatype resized(const datatype& old, std::int64_t lower_bound, std::int64_t extent,
                          count_form form = count_form::plain);

  /// Committed if this type is. It has no name and no attributes.
  [[nodiscard]] datatype duplicate() const;

  /// Equal arguments give the same type. An empty argument is MPI_UNDEFINED, and `contents`
  /// reports it as the standard ABI's value.
  static datatype f90_real(std::optional<int> precision, std::optional<int> range);
  static datatype f90_complex(std::optional<int> precision, std::optional<int> range);
  static datatype f90_integer(int range);
  static datatype match_size(type_class kind, std::int64_t size);

  /// The pair type for minloc and maxloc, if there is one.
  static std::optional<datatype> value_index(const datatype& value, const datatype& index);

  /// Makes the type usable for communication. Committing again does nothing.
  const datatype& commit() const;  // NOLINT(modernize-use-nodiscard): returned for chaining.

  [[nodiscard]] bool committed() const noexcept { return state_->committed; }
  [[nodiscard]] std::int64_t size() const noexcept { return state_->size; }
  [[nodiscard]] std::int64_t lower_bound() const noexcept { return state_->lower_bound; }
  [[nodiscard]] std::int64_t extent() const noexcept { return state_->extent; }
  [[nodiscard]] std::int64_t true_lower_bound() const noexcept { return state_->true_lower_bound; }
  [[nodiscard]] std::int64_t true_extent() const noexcept { return state_->true_extent; }

  /// Which named type this is, if any.
  [[nodiscard]] std::optional<predefined> as_predefined() const noexcept {
    return state_->named ? state_->element : std::nullopt;
  }
  /// A named type or one from an `f90_` call: MPI_Type_free must refuse it.
  [[nodiscard]] bool is_predefined() const noexcept;

  /// `form` is the form of the query. The plain form refuses a type made with large counts.
  [[nodiscard]] type_envelope envelope(count_form form = count_form::large) const;
  [[nodiscard]] type_contents contents(count_form form = count_form::large) const;

  /// MPI_Get_count and MPI_Get_elements for a message of `bytes` bytes. Empty is MPI_UNDEFINED.
  [[nodiscard]] std::optional<std::int64_t> count_in(std::int64_t bytes) const noexcept;
  [[nodiscard]] std::optional<std::int64_t> elements_in(std::int64_t bytes) const noexcept;
  /// The bytes in the first `elements` basic elements, for MPI_Status_set_elements.
  [[nodiscard]] std::int64_t bytes_of_elements(std::int64_t elements) const;

  [[nodiscard]] detail::type_state& state() const noexcept { return *state_; }
  [[nodiscard]] const std::shared_ptr<detail::type_state>& shared_state() const noexcept {
    return state_;
  }

  /// Whether both are the same object.
  friend bool operator==(const datatype&, const datatype&) = default;

 private:
  std::shared_ptr<detail::type_state> state_;
};

/// A constructor's arguments, arranged as MPI_Type_get_contents returns them.
struct type_contents {
  detail::unchecked::vector<int> integers;
  detail::unchecked::vector<std::int64_t> addresses;
  detail::unchecked::vector<std::int64_t> large_counts;
  detail::unchecked::vector<datatype> datatypes;
};

}  // namespace mpixx
