/* ranks: 2 */
/* Valid: a program that has closed its standard input opens a file, which gets another number. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank, read = -1;
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  close(STDIN_FILENO);
  MPI_File_open(MPI_COMM_WORLD, "closed_input.dat",
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_write_at(file, rank * sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_read_at(file, rank * sizeof rank, &read, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  MPI_Finalize();
  return read != rank;
}
