/* ranks: 2 */
/* A setting written before MPI_Init holds in the job, and counters outlast MPI_Finalize. */
#include <mpi.h>

int main(void) {
  int provided, index, count, rank, data = 7;
  unsigned long long value = 0;
  MPI_T_cvar_handle limit;
  MPI_T_pvar_session session;
  MPI_T_pvar_handle offers;
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  MPI_T_cvar_get_index("MPIXX_EAGER_LIMIT", &index);
  MPI_T_cvar_handle_alloc(index, 0, &limit, &count);
  MPI_T_cvar_write(limit, &value);
  MPI_T_pvar_session_create(&session);
  MPI_T_pvar_get_index("rendezvous_sends", MPI_T_PVAR_CLASS_COUNTER, &index);
  MPI_T_pvar_handle_alloc(session, index, 0, &offers, &count);
  MPI_T_pvar_start(session, offers);

  MPI_Init(0, 0);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Sendrecv(&rank, 1, MPI_INT, 1 - rank, 0, &data, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  MPI_Finalize();

  MPI_T_pvar_read(session, offers, &value);
  return MPI_T_finalize() != MPI_SUCCESS || value != 1 || data != 1 - rank;
}
