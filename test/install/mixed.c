/* The C half of mixed.f90. Each function gives 0 if it sees what it should. */
#include <mpi.h>

static int stored = 5;

int read_in_c(MPI_Fint comm, int keyval, MPI_Fint* ignored) {
  MPI_Aint* value;
  int flag;
  MPI_Comm_get_attr(MPI_Comm_f2c(comm), keyval, &value, &flag);
  if (!flag || *value != -42 || ignored != MPI_F_STATUS_IGNORE) return 1;
  return MPI_Comm_set_attr(MPI_Comm_f2c(comm), keyval, &stored);
}

int wait_in_c(MPI_Fint request, MPI_Fint* status) {
  MPI_Request converted = MPI_Request_f2c(request);
  MPI_Status result;
  return MPI_Wait(&converted, &result) || MPI_Status_c2f(&result, status);
}
