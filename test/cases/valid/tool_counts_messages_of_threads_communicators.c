/* ranks: 2 */
/* Under MPI_THREAD_MULTIPLE, a tool that starts late sees what waits on any communicator, and
 * buffered and persistent sends keep their place among the others. */
#include <mpi.h>

static unsigned long long read_variable(const char* name, int variable_class) {
  MPI_T_pvar_session session;
  MPI_T_pvar_handle handle;
  int index, count;
  unsigned long long value = 0;
  MPI_T_pvar_get_index(name, variable_class, &index);
  MPI_T_pvar_session_create(&session);
  MPI_T_pvar_handle_alloc(session, index, 0, &handle, &count);
  MPI_T_pvar_read(session, handle, &value);
  MPI_T_pvar_session_free(&session);
  return value;
}

int main(int argc, char** argv) {
  int provided, rank, wrong = 0;
  const int values[3] = {0, 1, 2};
  MPI_Comm copies[2];
  MPI_Request persistent;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i < 2; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &copies[i]);
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);

  MPI_Send_init(&values[0], 1, MPI_INT, 1 - rank, 0, copies[0], &persistent);
  MPI_Start(&persistent);
  MPI_Bsend(&values[1], 1, MPI_INT, 1 - rank, 0, copies[0]);
  MPI_Bsend(&values[2], 1, MPI_INT, 1 - rank, 0, copies[0]);
  for (int i = 0; i < 3; ++i) {
    int got = -1;
    MPI_Recv(&got, 1, MPI_INT, 1 - rank, 0, copies[0], MPI_STATUS_IGNORE);
    wrong |= got != i;
  }
  MPI_Wait(&persistent, MPI_STATUS_IGNORE);
  MPI_Request_free(&persistent);

  int got = -1;
  MPI_Request pending;
  MPI_Irecv(&got, 1, MPI_INT, rank, 0, copies[1], &pending);
  MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
  wrong |= read_variable("posted_receives", MPI_T_PVAR_CLASS_LEVEL) != 1;
  MPI_Send(&values[2], 1, MPI_INT, rank, 0, copies[1]);
  MPI_Wait(&pending, MPI_STATUS_IGNORE);
  wrong |= got != 2 || read_variable("posted_receives", MPI_T_PVAR_CLASS_LEVEL) != 0;
  MPI_T_finalize();

  for (int i = 0; i < 2; ++i) MPI_Comm_free(&copies[i]);
  MPI_Finalize();
  return wrong;
}
