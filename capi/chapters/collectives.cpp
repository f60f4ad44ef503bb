// The parts of a collective's argument conversion that are not worth inlining.
#include "capi/chapters/collectives.hpp"

namespace mpixx::capi {

blocks check_address(argument<const void*> address, blocks checked) {
  if (!is_special(address.value)) return checked;
  for (const buffer& block : checked.listed()) {
    check_special_address(address, reinterpret_cast<std::intptr_t>(block.first()),
                          static_cast<std::int64_t>(block.size));
  }
  return checked;
}

collective::reduce_scatter describe_reduce_scatter(const comm_state& comm, const void* sendbuf,
                                                   const buffer& recvbuf,
                                                   std::span<const std::int64_t> counts,
                                                   const reduction& operation) {
  std::int64_t total = 0;
  bool overflows = counts.empty() && __builtin_mul_overflow(recvbuf.count(), comm.size(), &total);
  for (const std::int64_t count : counts) {
    not_negative(argument{count, "an element of recvcounts"}, errc::count);
    overflows |= __builtin_add_overflow(total, count, &total);
  }
  if (overflows) fail(errc::count, "the counts of all ranks together do not fit in 63 bits");
  const bool in_place = sendbuf == MPI_IN_PLACE;
  const auto input =
      in_place ? argument<const void*>{recvbuf.base, "recvbuf"} : argument{sendbuf, "sendbuf"};
  return {.send = buffer_at(input, {total, "the sum of the counts"}, *recvbuf.type),
          .receive = recvbuf,
          .counts = {counts.begin(), counts.end()},
          .operation = operation,
          .in_place = in_place};
}

}  // namespace mpixx::capi
