/* Rank 1 dies while it exchanges messages with rank 0 as fast as it can. The arguments are the
 * bytes of a message, and the microseconds from the first exchange to the death. Every message that
 * is received must be whole, and no buffer may be used after its request has failed. */
#include <mpi.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { in_flight = 8 };

static void require(int holds, const char* what) {
  if (holds) return;
  (void)fprintf(stderr, "%s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static void die(int number) {
  (void)number;
  (void)raise(SIGKILL);
}

/* Says whether all of a round's requests succeeded. */
static int exchange(int other, unsigned char* memory, size_t bytes, unsigned char value) {
  MPI_Request receives[in_flight];
  MPI_Request sends[in_flight];
  unsigned char* const out = memory + in_flight * bytes;
  memset(out, value, bytes);
  for (int each = 0; each < in_flight; ++each) {
    MPI_Irecv(memory + each * bytes, (int)bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD,
              receives + each);
    MPI_Isend(out, (int)bytes, MPI_BYTE, other, 0, MPI_COMM_WORLD, sends + each);
  }
  int failures = 0;
  for (int each = 0; each < in_flight; ++each) {
    const int has_come = MPI_Wait(receives + each, MPI_STATUS_IGNORE) == MPI_SUCCESS;
    require(!has_come || memcmp(memory + each * bytes, out, bytes) == 0, "a message is torn");
    failures += !has_come + (MPI_Wait(sends + each, MPI_STATUS_IGNORE) != MPI_SUCCESS);
  }
  return failures == 0;
}

int main(int count, char** arguments) {
  MPI_Init(NULL, NULL);
  require(count == 3, "usage: death_in_stream BYTES MICROSECONDS");
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank < 2) {
    const size_t bytes = strtoul(arguments[1], NULL, 10);
    const size_t room = (in_flight + 1) * bytes;
    unsigned char* const memory =
        mmap(NULL, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (unsigned round = 1; exchange(1 - rank, memory, bytes, (unsigned char)round); ++round) {
      if (rank == 0 || round != 1) continue;
      (void)signal(SIGALRM, die);
      ualarm(strtoul(arguments[2], NULL, 10), 0);
    }
    munmap(memory, room);
  }
  MPI_Comm survivors = MPI_COMM_NULL;
  int finished = 1;
  require(MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors) == MPI_SUCCESS, "the shrink has failed");
  MPI_Allreduce(MPI_IN_PLACE, &finished, 1, MPI_INT, MPI_SUM, survivors);
  require(finished == 2, "the survivors are not two");
  MPI_Comm_free(&survivors);
  MPI_Finalize();
  return 0;
}
