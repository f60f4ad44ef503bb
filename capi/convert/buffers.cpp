// Reports the errors of buffers that failed a quick check.
#include "capi/convert/buffers.hpp"

#include "mpixx/core/base/findings.hpp"

namespace mpixx::capi {

const type_state& stand_in_type(std::uint64_t handle, const char* parameter, bool needed) {
  if (!needed && handle == bits_of(MPI_DATATYPE_NULL)) return byte_type();
  if (datatypes::table().find(handle) == nullptr) {
    fail_handle(handle_kind::datatype, handle, parameter);
  }
  if (!needed) {
    tolerate("{} is not committed", parameter);
    return byte_type();
  }
  fail(errc::type, "{} is not committed\n  call MPI_Type_commit before a type describes data",
       parameter);
}

void fail_count(const char* parameter, std::int64_t count, const type_state& type) {
  if (count < 0) fail_negative(errc::count, parameter, count);
  fail(errc::count, "{} is {}, and so many elements of {} bytes do not fit in 63 bits", parameter,
       count, type.size);
}

void check_special_address(argument<const void*> address, std::int64_t offset, std::int64_t bytes) {
  constexpr std::int64_t never_mapped = 4096;
  if (address.value == MPI_IN_PLACE) {
    fail(errc::buffer, "{} is MPI_IN_PLACE, which this call does not allow there", address.name);
  }
  if (bytes > 0 && offset < never_mapped) {
    fail(errc::buffer,
         "{} is a null pointer, but {} bytes of data are to be there\n"
         "  MPI_BOTTOM needs a datatype made of addresses from MPI_Get_address",
         address.name, bytes);
  }
}

void check_distinct(const buffer& source, const buffer& destination) {
  if (source.size > 0 && destination.size > 0 && source.first() == destination.first()) {
    tolerate("the source and the destination are one buffer");
  }
}

}  // namespace mpixx::capi
