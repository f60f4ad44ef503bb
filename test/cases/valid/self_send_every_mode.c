/* ranks: 1 */
/* A rank can message itself with either side posted first, at any size,
 * and with different layouts on the two sides. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int n = 1; n <= 1 << 21; n *= 8) {
    int *out = malloc(n * sizeof *out), *in = malloc(2 * n * sizeof *in);
    MPI_Datatype every_other;
    MPI_Type_vector(n, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    for (int mode = 0; mode < 4; mode++) {
      MPI_Request request = MPI_REQUEST_NULL;
      for (int i = 0; i < n; i++) out[i] = i + mode, in[2 * i] = in[2 * i + 1] = -1;
      if (mode == 0) MPI_Isend(out, n, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
      if (mode == 1) MPI_Issend(out, n, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
      if (mode < 2) MPI_Recv(in, 1, every_other, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (mode == 2) {
        MPI_Irecv(in, 1, every_other, 0, 0, MPI_COMM_WORLD, &request);
        MPI_Send(out, n, MPI_INT, 0, 0, MPI_COMM_WORLD);
      }
      if (mode == 3)
        MPI_Sendrecv(out, n, MPI_INT, 0, 0, in, 1, every_other, 0, 0, MPI_COMM_SELF,
                     MPI_STATUS_IGNORE);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      for (int i = 0; i < n; i++)
        if (in[2 * i] != i + mode || in[2 * i + 1] != -1) {
          printf("mode %d, %d elements: element %d is wrong\n", mode, n, i);
          MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    MPI_Type_free(&every_other);
    free(out), free(in);
  }
  return MPI_Finalize();
}
