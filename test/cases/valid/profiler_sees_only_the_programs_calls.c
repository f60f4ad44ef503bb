/* ranks: 2 */
/* A program may replace an MPI_ function and reach the library through PMPI_. The library's own
   work never comes back through the replacement. */
#include <mpi.h>

static int sends, level_seen;

int MPI_Send(const void* buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm) {
  ++sends;
  return PMPI_Send(buf, count, type, dest, tag, comm);
}

int MPI_Pcontrol(int level, ...) {
  level_seen = level;
  return PMPI_Pcontrol(level);
}

int main(int argc, char** argv) {
  int rank, value = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) MPI_Send(&argc, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Bcast(&value, 1, MPI_INT, 1, MPI_COMM_WORLD);
  const int code = MPI_Pcontrol(2, "more");
  MPI_Finalize();
  return !(value == argc && sends == (rank == 0) && level_seen == 2 && code == MPI_SUCCESS);
}
