// Implements MPI_Type_get_contents.
#include "capi/chapters/type_contents.hpp"

#include <array>

namespace mpixx::capi {
namespace {

void check_room(const char* parameter, std::size_t room, std::size_t needed) {
  if (room >= needed) return;
  fail(errc::arg, "{} is {}, but the type has {}\n  MPI_Type_get_envelope gives the lengths",
       parameter, room, needed);
}

/// The integers of a subarray end with its order. Those of a darray end with its distributions,
/// their arguments, the grid and the order.
void restore_constants(combiner made_by, std::vector<int>& integers) {
  if (made_by != combiner::subarray && made_by != combiner::darray) return;
  integers.back() =
      array_order{integers.back()} == array_order::c ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
  if (made_by == combiner::subarray) return;
  const int dimensions = integers[2];
  const auto arguments = integers.end() - 1 - 2 * std::ptrdiff_t{dimensions};
  std::replace(arguments, arguments + dimensions, default_distribution, MPI_DISTRIBUTE_DFLT_DARG);
  constexpr std::array constants{MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
  for (int& each : std::span{arguments - dimensions, arguments}) {
    each = constants[each - static_cast<int>(distribution::none)];
  }
}

}  // namespace

void write_contents(const datatype& type, count_form form, std::span<int> integers,
                    std::span<MPI_Aint> addresses, std::span<MPI_Count> large_counts,
                    std::span<MPI_Datatype> types) {
  type_contents contents = type.contents(form);
  check_room("max_integers", integers.size(), contents.integers.size());
  check_room("max_addresses", addresses.size(), contents.addresses.size());
  check_room("max_large_counts", large_counts.size(), contents.large_counts.size());
  check_room("max_datatypes", types.size(), contents.datatypes.size());
  restore_constants(type.envelope().combiner, contents.integers);
  std::ranges::copy(contents.integers, integers.begin());
  std::ranges::copy(contents.addresses, addresses.begin());
  std::ranges::copy(contents.large_counts, large_counts.begin());
  std::ranges::transform(contents.datatypes, types.begin(), datatypes::add);
}

}  // namespace mpixx::capi
