// Throws for the calls that a file's mode or state forbids.
#include "mpixx/core/io/file_state.hpp"

#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {

void check_no_split(const file_state& file) {
  if (file.split.pending) {
    fail(errc::io, "a split collective on \"{}\" has begun\n  make its _end call first",
         file.storage.name());
  }
}

void check_random_access(const file_state& file) {
  if (file.has(file_mode::sequential)) {
    fail(errc::unsupported_operation,
         "\"{}\" was opened with MPI_MODE_SEQUENTIAL\n  use the _shared and _ordered accesses",
         file.storage.name());
  }
}

void check_direction(const file_state& file, direction way) {
  if (way == direction::write && file.has(file_mode::read_only)) {
    fail(errc::read_only, "cannot change \"{}\": it was opened with MPI_MODE_RDONLY",
         file.storage.name());
  }
  if (way == direction::read && file.has(file_mode::write_only)) {
    fail(errc::access, "cannot read \"{}\": it was opened with MPI_MODE_WRONLY",
         file.storage.name());
  }
}

}  // namespace mpixx::detail
