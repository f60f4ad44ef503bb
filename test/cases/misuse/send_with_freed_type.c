/* ranks: 2 */
/* says: MPI_Send & type */
/* A stale copy of a freed datatype handle is used. */
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int values[8] = {0};
  MPI_Datatype type, stale;
  MPI_Type_vector(4, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  stale = type;
  MPI_Type_free(&type);
  MPI_Send(values, 1, stale, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  return MPI_Finalize();
}
