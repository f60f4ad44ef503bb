/* Shows how far a large nonblocking transfer advances while both ranks compute, on any MPI library.
 *
 * On two ranks it prints the microseconds that MPI_Wait takes for 16 MiB: at once, and after 20 ms
 * of computing. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { BYTES = 16 << 20, ROUNDS = 9 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e6 * (double)time.tv_sec + 1e-3 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char* data = malloc(BYTES);
  for (int milliseconds = 0; milliseconds <= 20; milliseconds += 20) {
    double waited = 0;
    for (int round = -1; round < ROUNDS; round++) {
      MPI_Request request;
      memset(data, rank == 0 ? round + 2 : 0, BYTES);
      MPI_Barrier(MPI_COMM_WORLD);
      if (rank == 0) {
        MPI_Isend(data, BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
      } else {
        MPI_Irecv(data, BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
      }
      for (const double end = now() + 1e3 * milliseconds; now() < end;) {
      }
      const double start = now();
      MPI_Wait(&request, MPI_STATUS_IGNORE);
      if (round >= 0) waited += now() - start;
      if (data[BYTES - 1] != round + 2) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    if (rank == 1) printf("wait_after_ms %d %.1f\n", milliseconds, waited / ROUNDS);
  }
  free(data);
  MPI_Finalize();
  return 0;
}
