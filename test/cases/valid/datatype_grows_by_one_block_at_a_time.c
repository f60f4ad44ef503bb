/* ranks: 1 */
/* Valid: a type that is built by joining the type so far with one more block, 5,000 times,
   packs every block. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  enum { blocks = 5000 };
  static int spread[2 * blocks], packed[blocks];
  MPI_Datatype so_far;
  MPI_Init(&argc, &argv);
  MPI_Type_contiguous(1, MPI_INT, &so_far);
  for (int i = 1; i < blocks; i++) {
    MPI_Datatype parts[2] = {so_far, MPI_INT};
    spread[2 * i] = i;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 2 * i * sizeof(int)}, parts, &so_far);
    MPI_Type_free(&parts[0]);
  }
  MPI_Type_commit(&so_far);
  MPI_Sendrecv(spread, 1, so_far, 0, 0, packed, blocks, MPI_INT, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  for (int i = 0; i < blocks; i++) CHECK(packed[i] == i);
  MPI_Type_free(&so_far);
  return MPI_Finalize();
}
