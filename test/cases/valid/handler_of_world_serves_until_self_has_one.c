/* ranks: 1 */
/* A program written for MPI 3 sets only MPI_COMM_WORLD's handler, and expects every error back. */
#include <mpi.h>

int main(int argc, char** argv) {
  int size, error_class;
  MPI_Init(&argc, &argv);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Error_class(MPI_Type_size(MPI_DATATYPE_NULL, &size), &error_class);
  MPI_Finalize();
  return error_class != MPI_ERR_TYPE;
}
