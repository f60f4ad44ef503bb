// Translates Fortran's attribute keys, and runs its generalised requests.
#include "capi/convert/fortran_callbacks.hpp"

// The Fortran library points these at its sentinels when it is loaded.
MPI_Fint* MPI_F_STATUS_IGNORE;
MPI_Fint* MPI_F_STATUSES_IGNORE;
MPI_F08_status* MPI_F08_STATUS_IGNORE;
MPI_F08_status* MPI_F08_STATUSES_IGNORE;

namespace mpixx::capi {

int key_in_c(int keyval) {
  const auto shifted = static_cast<int>(bits_of(keyval) - abi::fortran_key_offset);
  return is_predefined_key(shifted) ? shifted : keyval;
}

MPI_Request start_fortran_request(MPI_Grequest_query_function* on_query,
                                  MPI_Grequest_free_function* on_free,
                                  MPI_Grequest_cancel_function* on_cancel,
                                  const MPI_Aint* extra_state) {
  // A callback gets a copy of the extra state, as the program may have passed a temporary. Programs
  // also count on a callback's change reaching their variable, so that is written through.
  const auto copy = std::make_shared<MPI_Aint>(*extra_state);
  const auto bound = [&](auto* procedure) {
    return [=](auto... arguments) {
      const MPI_Aint before = *copy;
      const int code = call_fortran(as_fortran(procedure), copy.get(), arguments...);
      if (*copy != before) *const_cast<MPI_Aint*>(extra_state) = *copy;
      return code;
    };
  };
  return start_user_request(bound(on_query), bound(on_free), bound(on_cancel));
}

}  // namespace mpixx::capi
