// A job that loses ranks: `casualties SCENE SURVIVORS [RANK...]`. It works and shrinks until only
// so many ranks are left, and then says so. A wrong result aborts the job.
//
//   kill      each RANK kills itself, some steps after the one before
//   exit      each RANK exits with status 0 in that way
//   abort     the RANK calls MPI_Abort in that way
//   finalize  each RANK kills itself while the others are in MPI_Finalize
//   wait      each rank prints its process id, and waits for its fate
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { longest = 250000, steps_between_deaths = 20 };

// Passes a large message round the ring, and counts the ranks.
static int work(MPI_Comm comm, int step) {
  static int sent[longest], received[longest];
  int rank, size, count = 1;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const int previous = (rank + size - 1) % size;
  for (int i = 0; i < longest; ++i) sent[i] = rank + step + i;
  if (MPI_Sendrecv(sent, longest, MPI_INT, (rank + 1) % size, 0, received, longest, MPI_INT,
                   previous, 0, comm, MPI_STATUS_IGNORE) != MPI_SUCCESS ||
      MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm) != MPI_SUCCESS) {
    return 0;
  }
  for (int i = 0; i < longest; ++i) {
    if (received[i] != previous + step + i || count != size) MPI_Abort(comm, 99);
  }
  return 1;
}

int main(int count, char** words) {
  int born, rank, size, last_step = -1;
  MPI_Comm comm;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &born);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const char* const scene = words[1];
  for (int each = 3; each < count; ++each) {
    if (atoi(words[each]) == born) last_step = (each - 2) * steps_between_deaths;
  }

  for (int step = 0, is_done = 0; !is_done; ++step) {
    if (step == last_step && !strcmp(scene, "kill")) raise(SIGKILL);
    if (step == last_step && !strcmp(scene, "exit")) _exit(0);
    if (step == last_step && !strcmp(scene, "abort")) MPI_Abort(comm, 7);
    if (step == 5 && !strcmp(scene, "wait")) printf("%d %d\n", born, (int)getpid());
    usleep(2000);
    int is_good = work(comm, step);
    if (!is_good) MPIX_Comm_revoke(comm);
    if (MPIX_Comm_agree(comm, &is_good) == MPI_SUCCESS && is_good) {
      MPI_Comm_size(comm, &size);
      is_done = size <= atoi(words[2]);
    } else {
      MPI_Comm fewer;
      MPIX_Comm_shrink(comm, &fewer);
      MPI_Comm_free(&comm);
      comm = fewer;
    }
  }

  MPI_Comm_rank(comm, &rank);
  MPI_Comm_free(&comm);
  if (last_step >= 0 && !strcmp(scene, "finalize")) {
    usleep(100000);
    raise(SIGKILL);
  }
  MPI_Finalize();
  printf("%d finished as %d of %d\n", born, rank, size);
  return 0;
}
