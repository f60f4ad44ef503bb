/* ranks: 1 */
/* A pending request's error goes to its communicator's handler, also after MPI_Comm_free. */
#include <mpi.h>

int main(int argc, char** argv) {
  int sent[2] = {1, 2}, got, error_class;
  MPI_Comm comm;
  MPI_Request request;
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Irecv(&got, 1, MPI_INT, 0, 0, comm, &request);
  MPI_Send(sent, 2, MPI_INT, 0, 0, comm);
  MPI_Comm_free(&comm);
  MPI_Error_class(MPI_Wait(&request, MPI_STATUS_IGNORE), &error_class);
  MPI_Finalize();
  return error_class != MPI_ERR_TRUNCATE;
}
