// Checks and converts the arguments that only collectives have.
#pragma once

#include <span>
#include <vector>

#include "capi/convert/buffers.hpp"
#include "capi/convert/constants.hpp"
#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/reduce/reduction.hpp"

namespace mpixx::capi {

struct root_argument : collective::role {
  [[nodiscard]] bool takes_part() const noexcept { return is_root || is_member; }

  int rank;
};

/// How many blocks the arrays of a `v` or `w` collective describe.
inline int peers(const comm_state& comm) noexcept { return comm.remote.size(); }

/// Refuses blocks whose address is MPI_IN_PLACE, or is null without being MPI_BOTTOM.
blocks check_address(argument<const void*> address, blocks checked);

/// Programs written for other libraries often pass a buffer's capacity as its receive count.
template <class Description>
[[gnu::always_inline]] inline Description&& with_spare_room(Description&& what) noexcept {
  what.spare_room = true;
  return std::forward<Description>(what);
}

/// Describes a reduce-scatter. `counts` is empty if every rank gets as much as this one.
collective::reduce_scatter describe_reduce_scatter(const comm_state& comm, const void* sendbuf,
                                                   const buffer& recvbuf,
                                                   std::span<const std::int64_t> counts,
                                                   const reduction& operation);

/// This rank's element of MPI_Reduce_scatter's counts.
inline argument<std::int64_t> share_of(std::span<const std::int64_t> counts,
                                       const comm_state& comm) {
  return {counts[comm.rank], "this rank's element of recvcounts"};
}

namespace in {

inline root_argument root(argument<int> given, const comm_state& comm) {
  return {collective::role_of(comm, rank(given)), rank(given)};
}

template <class Void, class Count>
[[gnu::always_inline]] inline blocks equal_blocks(argument<Void*> address, argument<Count> count,
                                                  argument<MPI_Datatype> type) {
  return blocks{data(address, count, type)};
}

template <class Void, class Count, class Displacement>
blocks varying_blocks(argument<Void*> address, argument<const Count*> counts,
                      argument<const Displacement*> displacements, argument<MPI_Datatype> type,
                      int length) {
  const auto listed = elements(counts, length);
  const bool needed = std::ranges::any_of(listed, [](Count count) { return count != 0; });
  return check_address(
      {address.value, address.name},
      {address.value, listed, elements(displacements, length), committed_type(type, needed)});
}

template <class Void, class Count, class Displacement>
blocks typed_blocks(argument<Void*> address, argument<const Count*> counts,
                    argument<const Displacement*> displacements,
                    argument<const MPI_Datatype*> types, int length) {
  std::vector<buffer> listed;
  listed.reserve(length);
  for (int each = 0; each < length; ++each) {
    const Count count = not_null(counts)[each];
    const type_state& type = committed_type({not_null(types)[each], types.name}, count != 0);
    listed.push_back(blocks::block_at(address.value, not_null(displacements)[each], count, type));
  }
  return check_address({address.value, address.name}, blocks{std::move(listed)});
}

}  // namespace in

namespace out {

using in::equal_blocks;
using in::typed_blocks;
using in::varying_blocks;

}  // namespace out

}  // namespace mpixx::capi
