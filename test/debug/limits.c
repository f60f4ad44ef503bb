/* Correct programs, for tests that put them under the system's limits or into containers. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "test/debug/scene.h"

static void talk_to_all(void) {
  for (int step = 1; step < size; ++step) {
    int from = (rank + size - step) % size, got = -1;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + step) % size, 0, &got, 1, MPI_INT, from, 0, WORLD,
                 IGNORE);
    REQUIRE(got == from);
  }
}

/* Static buffers have one address in all ranks, if addresses are not randomised. */
static void pass_large_messages(void) {
  enum { bytes = 4 << 20 };
  static char sent[bytes], received[bytes];
  const int from = (rank + size - 1) % size;
  for (int i = 0; i < 10; ++i) {
    memset(sent, rank + 1, bytes);
    memset(received, 0, bytes);
    MPI_Sendrecv(sent, bytes, MPI_CHAR, (rank + 1) % size, 0, received, bytes, MPI_CHAR, from, 0,
                 WORLD, IGNORE);
    REQUIRE(received[0] == from + 1 && received[bytes - 1] == from + 1);
  }
}

/* Rank 1 stays outside MPI until rank 0's put has arrived, so only its helper thread can serve. */
static void put_to_a_busy_rank(void) {
  static volatile int cell;
  const int one = 1;
  MPI_Win window;
  MPI_Win_create((void*)&cell, sizeof cell, 1, MPI_INFO_NULL, WORLD, &window);
  if (rank == 0) {
    usleep(50000);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_unlock(1, window);
  }
  while (rank == 1 && cell == 0) usleep(1000);
  MPI_Win_free(&window);
}

static void use_window(MPI_Aint bytes) {
  char* memory;
  MPI_Win window;
  MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &memory, &window);
  REQUIRE(memory[bytes - 1] == 0);
  memory[bytes - 1] = 1;
  MPI_Win_free(&window);
}

/* Rank 0 wakes hundreds of stopped ranks, and then the helper thread of rank 1. */
static void wake_among_stopped_ranks(void) {
  static volatile int cell;
  int own = getpid(), *all = malloc(size * sizeof own);
  MPI_Comm pair;
  MPI_Win window;
  MPI_Gather(&own, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD);
  MPI_Comm_split(WORLD, rank < 2 ? 0 : MPI_UNDEFINED, 0, &pair);
  if (rank >= 2) return (void)MPI_Recv(&own, 1, MPI_INT, 0, 0, WORLD, IGNORE);
  MPI_Win_create((void*)&cell, sizeof cell, 1, MPI_INFO_NULL, pair, &window);
  if (rank == 0) {
    sleep(1);
    for (int each = 2; each < size; ++each) kill(all[each], SIGSTOP);
    for (int each = 2; each < size; ++each) MPI_Send(&own, 1, MPI_INT, each, 0, WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(&own, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_unlock(1, window);
    for (int each = 2; each < size; ++each) kill(all[each], SIGCONT);
  }
  while (rank == 1 && cell == 0) usleep(1000);
  MPI_Win_free(&window);
}

static void play(void) {
  SCENE(talk_to_all) talk_to_all();
  SCENE(all_to_one) {
    int got;
    if (rank != 0) MPI_Ssend(&rank, 1, MPI_INT, 0, 0, WORLD);
    for (int each = 1; rank == 0 && each < size; ++each) {
      MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    }
  }
  SCENE(everything) {
    talk_to_all();
    pass_large_messages();
    put_to_a_busy_rank();
    use_window(1 << 20);
  }
  SCENE(large_window) use_window(200 << 20);
  SCENE(file_limit_stays) {
    struct rlimit limit;
    use_window(8 << 20);
    REQUIRE(getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == 4096);
  }
  SCENE(closed_streams) {
    static char noise[1 << 16];
    for (int stream = 0; stream < 3; ++stream) close(stream);
    talk_to_all();
    put_to_a_busy_rank();
    for (int stream = 0; stream < 3; ++stream) REQUIRE(write(stream, noise, sizeof noise) < 0);
    pass_large_messages();
  }
  SCENE(stopped_ranks) wake_among_stopped_ranks();
}

int main(int argc, char** argv) { return run_scene(argc, argv); }
