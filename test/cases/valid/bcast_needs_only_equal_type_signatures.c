/* ranks: 4 */
/* A broadcast delivers the data when the ranks describe the same sequence of
 * doubles with different counts and layouts, at small and large sizes. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(ok) \
  ((ok) ? 0 : (printf("line %d: %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

enum { WIDTH = 7, PITCH = 9, MOST = 20000 };

int main(int argc, char** argv) {
  int rank, heights[5] = {1, 60, 900, 4000, MOST};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double* data = malloc(MOST * PITCH * sizeof *data);
  for (int h = 0; h < 5; h++) {
    int rows = heights[h], pitch = rank % 2 ? PITCH : WIDTH,
        counts[4] = {rows * WIDTH, 1, rows, rows};
    MPI_Datatype types[4] = {MPI_DOUBLE};
    MPI_Type_vector(rows, WIDTH, PITCH, MPI_DOUBLE, &types[1]);
    MPI_Type_contiguous(WIDTH, MPI_DOUBLE, &types[2]);
    MPI_Type_create_resized(types[2], 0, PITCH * sizeof(double), &types[3]);
    for (int t = 1; t < 4; t++) MPI_Type_commit(&types[t]);
    for (int root = 0; root < 4; root++) {
      for (int i = 0; i < rows * pitch; i++)
        data[i] =
            rank == root && i % pitch < WIDTH ? i / pitch * WIDTH + i % pitch + 0.25 * root : -1;
      MPI_Bcast(data, counts[rank], types[rank], root, MPI_COMM_WORLD);
      for (int i = 0; i < rows * pitch; i++)
        CHECK(data[i] == (i % pitch < WIDTH ? i / pitch * WIDTH + i % pitch + 0.25 * root : -1));
    }
    for (int t = 1; t < 4; t++) MPI_Type_free(&types[t]);
  }
  free(data);
  return MPI_Finalize();
}
