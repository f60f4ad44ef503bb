// Throws the errors for buffers that cannot be used, and computes footprints.
#include "mpixx/type/detail/buffer.hpp"

#include "mpixx/core/base/fail.hpp"
#include "mpixx/core/datatype/derived_type.hpp"

namespace mpixx::detail {

void refuse_buffer(const void* /*address*/, std::int64_t count, const type_state& type) {
  checked_size(count, type.size);
  if (!type.committed) {
    fail(errc::type, "{} is not committed\n  call MPI_Type_commit before using it",
         description_of(type));
  }
  fail(errc::buffer,
       "the buffer is a null pointer, but holds {} elements of {}\n"
       "  MPI_BOTTOM needs a datatype made of absolute addresses",
       count, description_of(type));
}

footprint footprint_of(std::int64_t count, const type_state& type) {
  if (count == 0 || type.size == 0) return {};
  const bounds all =
      bounds::of(type.true_lower_bound, type.true_extent).repeated(count, type.extent);
  return {all.lower, all.upper};
}

}  // namespace mpixx::detail
