/* ranks: 3 */
/* Ranks go through different numbers of sessions, and a freed send is out before its session ends.
 */
#include <mpi.h>
#include <string.h>

static char data[1 << 20];

int main(void) {
  int rank = 0;
  for (int round = 0; round < 2; ++round) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Request request;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) {
      memset(data, 1, sizeof data);
      MPI_Isend(data, sizeof data, MPI_CHAR, 1, 0, comm, &request);
      MPI_Request_free(&request);
    } else if (rank == 1) {
      MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
      if (memchr(data, 0, sizeof data) != NULL) MPI_Abort(comm, 1);
    }
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    memset(data, 0, sizeof data);
    for (int more = 0; more < rank; ++more) {
      MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
      MPI_Session_finalize(&session);
    }
  }
  return 0;
}
