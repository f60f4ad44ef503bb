/* ranks: 1 */
/* Where the program chose no handler, a null pointer or a foreign key goes to the default one. */
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Comm comm;
  MPI_Win win;
  int key, of_pointer, of_key;
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &win);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, 0);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Error_class(MPI_Comm_split(comm, 0, 0, 0), &of_pointer);
  MPI_Error_class(MPI_Win_set_attr(win, key, 0), &of_key);
  MPI_Win_free(&win);
  MPI_Finalize();
  return of_pointer != MPI_ERR_ARG || of_key != MPI_ERR_KEYVAL;
}
