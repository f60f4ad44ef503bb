/* MPI_LB and MPI_UB, which MPI-3 removed and MPICH keeps, set a struct's bounds, also once it is
 * wrapped. ranks: 1 */
/* checked: MPI-3 removed MPI_LB */
#include <mpi.h>

int main(int argc, char** argv) {
  int lengths[3] = {1, 1, 1};
  MPI_Aint places[3] = {-3, 0, 6}, lower, extent;
  MPI_Datatype parts[3] = {MPI_LB, MPI_INT, MPI_UB}, one, two;
  MPI_Init(&argc, &argv);
  MPI_Type_create_struct(3, lengths, places, parts, &one);
  MPI_Type_contiguous(2, one, &two);
  MPI_Type_get_extent(two, &lower, &extent);
  MPI_Type_free(&one), MPI_Type_free(&two);
  MPI_Finalize();
  return !(lower == -3 && extent == 18);
}
