/* ranks: 3 */
/* checked: MPI_PROC_NULL */
/* The standard is unclear: the ends of a chain name MPI_PROC_NULL as a neighbour, and that
   slot of a neighbourhood collective stays untouched. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  int rank, got[2] = {-7, -7};
  MPI_Comm chain;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int next_to[2] = {rank > 0 ? rank - 1 : MPI_PROC_NULL, rank < 2 ? rank + 1 : MPI_PROC_NULL};
  int weights[2] = {1, 1};
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, next_to, weights, 2, next_to, weights,
                                 MPI_INFO_NULL, 0, &chain);
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, chain);
  CHECK(got[0] == (rank > 0 ? rank - 1 : -7) && got[1] == (rank < 2 ? rank + 1 : -7));
  MPI_Comm_free(&chain);
  return MPI_Finalize();
}
