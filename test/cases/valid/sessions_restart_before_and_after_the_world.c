/* ranks: 3 */
/* Sessions work with no MPI_Init, one after another, across MPI_Finalize and after it. */
#include <mpi.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (printf("line %d: %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

static MPI_Session open_session(void) {
  MPI_Session session;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  return session;
}

static void use_and_close(MPI_Session session) {
  MPI_Group group;
  MPI_Comm comm;
  int rank, sum;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Comm_rank(comm, &rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
  CHECK(sum == 3);
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
  CHECK(session == MPI_SESSION_NULL);
}

int main(int argc, char** argv) {
  int flag;
  use_and_close(open_session());
  use_and_close(open_session());
  MPI_Initialized(&flag);
  CHECK(!flag);
  MPI_Session lasting = open_session();
  MPI_Init(&argc, &argv);
  use_and_close(open_session());
  MPI_Finalize();
  use_and_close(lasting);
  use_and_close(open_session());
  MPI_Finalized(&flag);
  CHECK(flag);
  return 0;
}
