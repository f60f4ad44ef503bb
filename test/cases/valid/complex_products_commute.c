/* ranks: 1 */
/* A complex product has the same bits in either order of its operands, so all ranks of an
 * allreduce get one result. A fused multiply-add, as aarch64 has, would break that. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { COUNT = 101 };

int main(int argc, char** argv) {
  double left[2 * COUNT], right[2 * COUNT], one_way[2 * COUNT], other_way[2 * COUNT];
  MPI_Init(&argc, &argv);
  for (int i = 0; i < 2 * COUNT; i++) {
    other_way[i] = left[i] = 1.0 / (i + 3);
    one_way[i] = right[i] = (i + 1) / 7.0;
  }
  MPI_Reduce_local(left, one_way, COUNT, MPI_C_DOUBLE_COMPLEX, MPI_PROD);
  MPI_Reduce_local(right, other_way, COUNT, MPI_C_DOUBLE_COMPLEX, MPI_PROD);
  if (memcmp(one_way, other_way, sizeof one_way) != 0) {
    puts("the products differ");
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return MPI_Finalize();
}
