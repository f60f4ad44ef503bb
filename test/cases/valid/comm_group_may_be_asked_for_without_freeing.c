/* ranks: 1 */
/* Valid, though it leaks references: a helper that calls MPI_Comm_group and never frees the
   group can be called two million times. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int call = 0; call < 2000000; call++) {
    int size;
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    MPI_Group_size(group, &size);
    CHECK(size == 1);
  }
  return MPI_Finalize();
}
