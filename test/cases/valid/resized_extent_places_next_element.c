/* ranks: 2 */
/* Successive elements of a resized type start one new extent apart, also when
 * they overlap on the sending side and when the inner stride is negative. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (printf("line %d: %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

enum {
  CELLS = 256,
  MIDDLE = 64,
  COPIES = 3,
  BLOCKS = 4,
  WIDTH = 2,
  TOTAL = COPIES * BLOCKS * WIDTH
};

int main(int argc, char** argv) {
  int rank, source[CELLS], strides[4] = {WIDTH, WIDTH + 1, -WIDTH, -WIDTH - 3};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < CELLS; i++) source[i] = 1000 * rank + i;
  for (int s = 0; s < 4; s++)
    for (int step = 1; step <= 20; step++) {
      MPI_Datatype inner, type;
      MPI_Aint lower, extent;
      MPI_Type_vector(BLOCKS, WIDTH, strides[s], MPI_INT, &inner);
      MPI_Type_create_resized(inner, 0, step * sizeof(int), &type);
      MPI_Type_commit(&type);
      MPI_Type_get_extent(type, &lower, &extent);
      CHECK(lower == 0 && extent == step * (MPI_Aint)sizeof(int));
      MPI_Type_get_true_extent(type, &lower, &extent);
      CHECK(lower == (strides[s] < 0 ? (BLOCKS - 1) * strides[s] : 0) * (MPI_Aint)sizeof(int));
      for (int peer = 0; peer < 2; peer++) {
        int got[TOTAL] = {0}, partner = rank ^ peer;
        MPI_Sendrecv(source + MIDDLE, COPIES, type, partner, 0, got, TOTAL, MPI_INT, partner, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < TOTAL; i++) {
          int copy = i / (BLOCKS * WIDTH), block = i / WIDTH % BLOCKS;
          CHECK(got[i] == 1000 * partner + MIDDLE + copy * step + block * strides[s] + i % WIDTH);
        }
      }
      MPI_Type_free(&type);
      MPI_Type_free(&inner);
    }
  return MPI_Finalize();
}
