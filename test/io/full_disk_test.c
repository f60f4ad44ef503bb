/* Every way to fill a file system of less than 1 MiB gives MPI_ERR_NO_SPACE.
 *
 *   full_disk_test MOUNT... */
#include <string.h>

#include "test/io/support.h"

enum { count = 1 << 20 };
static char data[count];

static void check_full(MPI_File file, int code) {
  char words[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, words, &length);
  CHECK(class_of(code) == MPI_ERR_NO_SPACE && strstr(words, "No space left") != NULL);
  CHECK(MPI_File_set_size(file, 0) == MPI_SUCCESS);
}

int main(int argc, char** argv) {
  start(argc, argv);
  MPI_File file =
      open_file(MPI_COMM_WORLD, "full", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  check_full(file, MPI_File_preallocate(file, count));
  check_full(file, MPI_File_write_at(file, rank * count, data, count, MPI_BYTE, MPI_STATUS_IGNORE));
  view_stripes(file, rank * 5000, 5000, size * 5000);
  check_full(file, MPI_File_write_at(file, 0, data, count, MPI_BYTE, MPI_STATUS_IGNORE));
  check_full(file, MPI_File_write_at_all(file, 0, data, count, MPI_BYTE, MPI_STATUS_IGNORE));
  MPI_File_close(&file);
  return MPI_Finalize();
}
