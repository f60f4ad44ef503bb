/* ranks: 2 */
/* A session's thread level limits the use of that session, and not what other threads do. */
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

enum { threads = 3, rounds = 100, batch = 300 };

static void* work(void* argument) {
  const int id = (int)(intptr_t)argument;
  const char* const level = id == 0 ? "MPI_THREAD_SERIALIZED" : "MPI_THREAD_FUNNELED";
  const char name[] = {(char)('a' + id), 0};
  char given[32] = "";
  int rank, found, room = sizeof given;
  MPI_Info hints;
  MPI_Session session;
  MPI_Group all;
  MPI_Comm comm;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "thread_level", level);
  MPI_Session_init(hints, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Info_free(&hints);
  MPI_Session_get_info(session, &hints);
  MPI_Info_get_string(hints, "thread_level", &room, given, &found);
  MPI_Info_free(&hints);
  int wrong = strcmp(given, level) != 0;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Comm_create_from_group(all, name, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&all);
  MPI_Comm_rank(comm, &rank);
  for (int round = 0; round < rounds; ++round) {
    int out[batch], in[batch];
    MPI_Request requests[2 * batch];
    for (int i = 0; i < batch; ++i) {
      out[i] = (id * rounds + round) * batch + i;
      MPI_Irecv(&in[i], 1, MPI_INT, 1 - rank, 0, comm, &requests[2 * i]);
      MPI_Isend(&out[i], 1, MPI_INT, 1 - rank, 0, comm, &requests[2 * i + 1]);
    }
    MPI_Waitall(2 * batch, requests, MPI_STATUSES_IGNORE);
    wrong |= memcmp(in, out, sizeof in) != 0;
  }
  MPI_Comm_disconnect(&comm);
  MPI_Session_finalize(&session);
  return (void*)(intptr_t)wrong;
}

int main(void) {
  int wrong = 0;
  pthread_t workers[threads];
  for (intptr_t i = 0; i < threads; ++i) pthread_create(&workers[i], 0, work, (void*)i);
  for (int i = 0; i < threads; ++i) {
    void* result;
    pthread_join(workers[i], &result);
    wrong |= result != 0;
  }
  return wrong;
}
