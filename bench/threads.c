/* Shows whether threads on separate communicators slow each other, on any MPI library.
 *
 * Run it on one rank with two cores. Each thread sends small messages to its own rank, on a
 * communicator of its own. It prints the microseconds a message of one thread, and of each of two.
 */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>

enum { MOST_THREADS = 2, WINDOW = 16, ROUNDS = 20000 };

static void* talk(void* communicator) {
  MPI_Comm comm = *(MPI_Comm*)communicator;
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Request requests[WINDOW];
    int got[WINDOW];
    for (int i = 0; i < WINDOW; i++) MPI_Irecv(&got[i], 1, MPI_INT, 0, i, comm, &requests[i]);
    for (int i = 0; i < WINDOW; i++) MPI_Send(&round, 1, MPI_INT, 0, i, comm);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
    if (got[WINDOW - 1] != round) MPI_Abort(comm, 1);
  }
  return NULL;
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm comms[MOST_THREADS];
  for (int i = 0; i < MOST_THREADS; i++) MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
  for (int count = 1; count <= MOST_THREADS; count++) {
    pthread_t threads[MOST_THREADS];
    const double start = MPI_Wtime();
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, talk, &comms[i]);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    printf("threads %d %.4f\n", count, 1e6 * (MPI_Wtime() - start) / ROUNDS / WINDOW);
  }
  for (int i = 0; i < MOST_THREADS; i++) MPI_Comm_free(&comms[i]);
  MPI_Finalize();
  return 0;
}
