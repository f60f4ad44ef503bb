/* ranks: 2 */
/* checked: MPI_File_set_view & native */
/* Loose, the standard names only the lower-case strings: a view may be set with NATIVE. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  int rank, got = -1;
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_File_open(MPI_COMM_WORLD, "view.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  int code = MPI_File_set_view(file, rank * sizeof(int), MPI_INT, MPI_INT, "NATIVE", MPI_INFO_NULL);
  MPI_File_write_all(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Barrier(MPI_COMM_WORLD);
  FILE* plain = fopen("view.dat", "rb");
  int both[2], items = fread(both, sizeof got, 2, plain);
  if (items != 2) fprintf(stderr, "the file has %d of 2 integers; set_view gave %d\n", items, code);
  CHECK(code == MPI_SUCCESS && items == 2 && both[0] == 0 && both[1] == 1);
  return MPI_Finalize();
}
