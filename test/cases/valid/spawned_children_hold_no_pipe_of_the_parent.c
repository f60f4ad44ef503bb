/* ranks: 1 */
/* Neither a child nor its launcher keeps a pipe of the parent's open, so the reader sees its end.
 */
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#define CHECK(ok) \
  ((ok) ? 0 : (printf("line %d: %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  MPI_Comm other;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&other);
  if (other == MPI_COMM_NULL) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other,
                   MPI_ERRCODES_IGNORE);
    close(ends[1]);
    struct pollfd reader = {.fd = ends[0], .events = POLLIN};
    CHECK(poll(&reader, 1, 0) == 1 && (reader.revents & POLLHUP));
  }
  MPI_Barrier(other);
  MPI_Comm_disconnect(&other);
  return MPI_Finalize();
}
