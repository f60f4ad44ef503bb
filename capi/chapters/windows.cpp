// What making and freeing a window's handle means, and the ABI's window constants.
#include "capi/chapters/windows.hpp"

#include "capi/convert/constants.hpp"

namespace mpixx::capi {

MPI_Win windows::add(const value& window) {
  return handle_from<handle>(table().acquire(*window, window));
}

void windows::free(handle /*valid*/, const value& window) {
  check_no_epoch(*window);
  delete_attributes(*window);
  close_window(*window);
  table().release(*window);
}

int in::assertions(argument<int> given) {
  if (given.value == 0) return 0;
  return choose_bits({given.value, "the assertion"},
                     {{MPI_MODE_NOCHECK, assertion::no_check},
                      {MPI_MODE_NOPRECEDE, assertion::no_precede},
                      {MPI_MODE_NOPUT, assertion::no_put},
                      {MPI_MODE_NOSTORE, assertion::no_store},
                      {MPI_MODE_NOSUCCEED, assertion::no_succeed}},
                     "0 or MPI_MODE_NO constants", errc::assertion);
}

lock_type in::lock_type(argument<int> given) {
  if (given.value == MPI_LOCK_EXCLUSIVE) return mpixx::lock_type::exclusive;
  if (given.value == MPI_LOCK_SHARED) return mpixx::lock_type::shared;
  fail(errc::locktype, "{} is {}, but must be MPI_LOCK_EXCLUSIVE or MPI_LOCK_SHARED", given.name,
       given.value);
}

}  // namespace mpixx::capi
