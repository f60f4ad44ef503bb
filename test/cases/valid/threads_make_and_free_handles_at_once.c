/* ranks: 2 */
/* Under MPI_THREAD_MULTIPLE every thread gets handles of its own. */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>

enum { threads = 4, rounds = 20, batch = 300 };

static void* work(void* argument) {
  const int tag = (int)(intptr_t)argument;
  int rank, is_main, wrong = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Is_thread_main(&is_main);
  for (int round = 0; round < rounds; ++round) {
    int out[batch], in[batch];
    MPI_Request requests[2 * batch];
    for (int i = 0; i < batch; ++i) {
      MPI_Datatype type;
      MPI_Type_contiguous(1, MPI_INT, &type);
      MPI_Type_commit(&type);
      out[i] = tag * batch + i;
      MPI_Irecv(&in[i], 1, type, 1 - rank, tag, MPI_COMM_WORLD, &requests[2 * i]);
      MPI_Isend(&out[i], 1, type, 1 - rank, tag, MPI_COMM_WORLD, &requests[2 * i + 1]);
      MPI_Type_free(&type);
    }
    MPI_Waitall(2 * batch, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < batch; ++i) wrong |= in[i] != out[i];
  }
  return (void*)(intptr_t)(wrong || is_main);
}

int main(int argc, char** argv) {
  int provided;
  pthread_t workers[threads];
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  int wrong = provided != MPI_THREAD_MULTIPLE;
  for (intptr_t i = 0; i < threads; ++i) pthread_create(&workers[i], 0, work, (void*)i);
  for (int i = 0; i < threads; ++i) {
    void* result;
    pthread_join(workers[i], &result);
    wrong |= result != 0;
  }
  MPI_Finalize();
  return wrong;
}
