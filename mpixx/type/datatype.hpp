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
/// Whether an array's last index runs fastest, as in C, or its first, as in Fortran.
enum class array_order : int { c = 12, fortran = 15 };
/// How `darray` deals one dimension out among ranks.
enum class distribution : int { none = 16, block, cyclic };
/// The kinds of number that `match_size` tells apart.
enum class type_class : int { integer = 192, real, complex };

/// MPI_DISTRIBUTE_DFLT_DARG. The standard ABI's value, 19, is also a valid block size, so the
/// bindings translate it.
inline constexpr int default_distribution = -49767;

/// Whether a call is the `int` form or the large-count (`_c`) form. It decides only how a
/// constructor's arguments are reported back.
enum class count_form : bool { plain, large };

/// A datatype's constructor and the numbers of its arguments, as MPI_Type_get_envelope gives them.
struct type_envelope {
  std::int64_t integers = 0;
  std::int64_t addresses = 0;
  std::int64_t large_counts = 0;
  std::int64_t datatypes = 0;
  mpixx::combiner combiner = combiner::named;
};

struct type_contents;

/// Describes, at run time, which bytes of memory travel and what they hold. A copy shares the type.
/// A type stays alive while a value, another type or an operation uses it.
class MPIXX_ENTRY_CLASS datatype {
 public:
  /// A constructor's list of lengths, displacements or sizes.
  using counts = std::span<const std::int64_t>;

  // NOLINTNEXTLINE(google-explicit-constructor): a predefined type is a datatype.
  datatype(predefined type = predefined::byte) noexcept
      : state_{std::shared_ptr<void>{}, &detail::state_of(type)} {}
  explicit datatype(std::shared_ptr<detail::type_state> state) noexcept
      : state_{std::move(state)} {}
  explicit datatype(const detail::type_state& state)
      : state_{std::const_pointer_cast<detail::type_state>(state.share())} {}

  /// Gives the committed datatype of a C++ type. It is defined in transmittable.hpp.
  template <class T>
  static datatype of();

  /// Makes `count` elements of `old`, one after another.
  static datatype contiguous(std::int64_t count, const datatype& old,
                             count_form form = count_form::plain);
  /// Makes `count` equal blocks whose starts are `stride` elements apart.
  static datatype vector(std::int64_t count, std::int64_t block_length, std::int64_t stride,
                         const datatype& old, count_form form = count_form::plain);
  /// Makes `count` equal blocks whose starts are `stride` bytes apart.
  static datatype hvector(std::int64_t count, std::int64_t block_length, std::int64_t stride,
                          const datatype& old, count_form form = count_form::plain);
  /// Makes blocks of any lengths, at displacements that count elements.
  static datatype indexed(counts block_lengths, counts displacements, const datatype& old,
                          count_form form = count_form::plain);
  /// Makes blocks of any lengths, at displacements that count bytes.
  static datatype hindexed(counts block_lengths, counts displacements, const datatype& old,
                           count_form form = count_form::plain);
  /// Makes blocks of one length, at displacements that count elements.
  static datatype indexed_block(std::int64_t block_length, counts displacements,
                                const datatype& old, count_form form = count_form::plain);
  /// Makes blocks of one length, at displacements that count bytes.
  static datatype hindexed_block(std::int64_t block_length, counts displacements,
                                 const datatype& old, count_form form = count_form::plain);
  /// Makes blocks that each have their own type, at displacements that count bytes.
  static datatype structure(counts block_lengths, counts displacements,
                            std::span<const datatype> types, count_form form = count_form::plain);
  /// Makes a rectangular part of an array with several dimensions.
  static datatype subarray(counts sizes, counts subsizes, counts starts, array_order order,
                           const datatype& old, count_form form = count_form::plain);
  /// Makes one rank's part of an array that is distributed over a grid of `size` ranks.
  static datatype darray(int size, int rank, counts global_sizes,
                         std::span<const distribution> distributions,
                         std::span<const int> arguments, std::span<const int> grid,
                         array_order order, const datatype& old,
                         count_form form = count_form::plain);
  /// Makes a type with the data of `old` and other bounds.
  static datatype resized(const datatype& old, std::int64_t lower_bound, std::int64_t extent,
                          count_form form = count_form::plain);

  /// Makes an equal type with no name and no attributes. It is committed if this one is.
  [[nodiscard]] datatype duplicate() const;

  /// Gives the type of a Fortran real kind. Equal arguments give the same type. An empty argument
  /// is MPI_UNDEFINED, and `contents` reports it as the standard ABI's value.
  static datatype f90_real(std::optional<int> precision, std::optional<int> range);
  /// Gives the type of a Fortran complex kind, with the arguments of `f90_real`.
  static datatype f90_complex(std::optional<int> precision, std::optional<int> range);
  /// Gives the type of a Fortran integer kind.
  static datatype f90_integer(int range);
  /// Gives the predefined type of that class and size in bytes.
  static datatype match_size(type_class kind, std::int64_t size);

  /// The pair type for minloc and maxloc, if there is one.
  static std::optional<datatype> value_index(const datatype& value, const datatype& index);

  /// Makes the type usable for communication. Committing again does nothing.
  const datatype& commit() const;  // NOLINT(modernize-use-nodiscard): returned for chaining.

  /// Whether the type can be used for communication.
  [[nodiscard]] bool committed() const noexcept { return state_->committed; }
  /// The bytes of data in one element, without gaps.
  [[nodiscard]] std::int64_t size() const noexcept { return state_->size; }
  /// Where an element begins, in bytes from its address.
  [[nodiscard]] std::int64_t lower_bound() const noexcept { return state_->lower_bound; }
  /// The distance in bytes from one element to the next.
  [[nodiscard]] std::int64_t extent() const noexcept { return state_->extent; }
  /// Where an element's first byte of data lies, whatever resizing has said.
  [[nodiscard]] std::int64_t true_lower_bound() const noexcept { return state_->true_lower_bound; }
  /// The distance from an element's first byte of data to just past its last.
  [[nodiscard]] std::int64_t true_extent() const noexcept { return state_->true_extent; }

  /// Which named type this is, if any.
  [[nodiscard]] std::optional<predefined> as_predefined() const noexcept {
    return state_->named ? state_->element : std::nullopt;
  }
  /// Whether this is a named type or one from an `f90_` call, which MPI_Type_free must refuse.
  [[nodiscard]] bool is_predefined() const noexcept;

  /// Says which constructor made the type. `form` is that of the query: the plain form refuses a
  /// type that was made with large counts.
  [[nodiscard]] type_envelope envelope(count_form form = count_form::large) const;
  /// Gives the arguments of the constructor that made the type.
  [[nodiscard]] type_contents contents(count_form form = count_form::large) const;

  /// The whole elements in `bytes` bytes, as MPI_Get_count gives them. Empty is MPI_UNDEFINED.
  [[nodiscard]] std::optional<std::int64_t> count_in(std::int64_t bytes) const noexcept;
  /// The basic elements in `bytes` bytes, as MPI_Get_elements gives them. Empty is MPI_UNDEFINED.
  [[nodiscard]] std::optional<std::int64_t> elements_in(std::int64_t bytes) const noexcept;
  /// The bytes in the first `elements` basic elements, for MPI_Status_set_elements.
  [[nodiscard]] std::int64_t bytes_of_elements(std::int64_t elements) const;

  /// `state` and `shared_state` serve the library.
  [[nodiscard]] detail::type_state& state() const noexcept { return *state_; }
  [[nodiscard]] const std::shared_ptr<detail::type_state>& shared_state() const noexcept {
    return state_;
  }

  /// Whether both share one type. Equal type maps are not enough.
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
