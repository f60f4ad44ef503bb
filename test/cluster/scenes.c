// Programs for the test cluster: `scenes NAME [ARGUMENT]`. A check that fails aborts the job.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? 0 : (fprintf(stderr, "line %d\n", __LINE__), MPI_Abort(world, 99)))

static const MPI_Comm world = MPI_COMM_WORLD;
static int rank, size;
static char host[MPI_MAX_PROCESSOR_NAME];

// Sends a small and a large message to the next rank, and computes a sum.
static void exercise(MPI_Comm comm, int longest) {
  int me, count, sum;
  MPI_Comm_rank(comm, &me);
  MPI_Comm_size(comm, &count);
  const int previous = (me + count - 1) % count;
  int* values = malloc(longest * sizeof(int));
  for (int length = 1; length <= longest; length *= 500) {
    for (int i = 0; i < length; ++i) values[i] = me + i;
    MPI_Sendrecv_replace(values, length, MPI_INT, (me + 1) % count, 0, previous, 0, comm,
                         MPI_STATUS_IGNORE);
    for (int i = 0; i < length; ++i) CHECK(values[i] == previous + i);
  }
  free(values);
  MPI_Allreduce(&me, &sum, 1, MPI_INT, MPI_SUM, comm);
  CHECK(sum == count * (count - 1) / 2);
}

static void hello(void) {
  MPI_Comm machine;
  int beside;
  MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  MPI_Comm_size(machine, &beside);
  MPI_Comm_free(&machine);
  exercise(world, 250000);
  printf("%d on %s with %d\n", rank, host, beside);
}

// Every rank sends to every other.
static void everyone(void) {
  for (int step = 1; step < size; ++step) {
    const int from = (rank + size - step) % size;
    int value = rank;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, (rank + step) % size, 0, from, 0, world,
                         MPI_STATUS_IGNORE);
    CHECK(value == from);
  }
}

// Every rank draws tickets from rank 0, some through memory and some through the network.
static void tickets(void) {
  enum { draws = 300 };
  long *counter, one = 1, ticket, sum = 0;
  MPI_Win window;
  MPI_Win_allocate(2 * sizeof(long), sizeof(long), MPI_INFO_NULL, world, &counter, &window);
  counter[0] = counter[1] = 0;
  MPI_Barrier(world);
  MPI_Win_lock_all(0, window);
  for (int i = 0; i < draws; ++i) {
    MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
    MPI_Win_flush(0, window);
    sum += ticket;
    if (rank < 2) usleep(50);  // The near ranks must not finish before the far ones begin.
  }
  MPI_Win_unlock_all(window);
  MPI_Barrier(world);
  for (int i = 0; i < 20; ++i) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(&ticket, 1, MPI_LONG, 0, 1, 1, MPI_LONG, window);
    MPI_Win_flush(0, window);
    ++ticket;
    MPI_Put(&ticket, 1, MPI_LONG, 0, 1, 1, MPI_LONG, window);
    MPI_Win_unlock(0, window);
  }
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_LONG, MPI_SUM, world);
  const long drawn = (long)draws * size;
  CHECK(sum == drawn * (drawn - 1) / 2);
  if (rank == 0) CHECK(counter[0] == drawn && counter[1] == 20L * size);
  MPI_Win_free(&window);
}

// Works until rank 0's input ends. Each rank first prints its process id.
static void busy(void) {
  exercise(world, 1);
  printf("%d %d\n", rank, (int)getpid());
  for (int go_on = 1; go_on; usleep(20000)) {
    fd_set input = {{1}};
    if (rank == 0) go_on = select(1, &input, NULL, NULL, &(struct timeval){0, 0}) == 0;
    MPI_Bcast(&go_on, 1, MPI_INT, 0, world);
    exercise(world, 500);
  }
}

static long resident_kib(void) {
  long total = 0, amount;
  char line[256];
  FILE* status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status)) {
    if (sscanf(line, "RssAnon: %ld", &amount) || sscanf(line, "RssShmem: %ld", &amount)) {
      total += amount;
    }
  }
  fclose(status);
  return total;
}

// Prints the most memory of any rank, without the pages of files, which ranks share.
static void memory(void) {
  MPI_Comm copy;
  MPI_Comm_dup(world, &copy);
  exercise(copy, 500);
  MPI_Barrier(copy);
  long most = resident_kib();
  MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_LONG, MPI_MAX, world);
  if (rank == 0) printf("%ld\n", most);
  MPI_Comm_free(&copy);
}

static void spawn(char* self, const char* hosts) {
  MPI_Comm other, all;
  MPI_Comm_get_parent(&other);
  const int is_child = other != MPI_COMM_NULL;
  if (!is_child) {
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "host", hosts);
    MPI_Comm_spawn(self, (char*[]){"spawn", NULL}, 2, hints, size - 1, world, &other,
                   MPI_ERRCODES_IGNORE);
    MPI_Info_free(&hints);
  }
  MPI_Intercomm_merge(other, is_child, &all);
  exercise(all, 250000);
  if (is_child) printf("child %d on %s\n", rank, host);
  MPI_Comm_free(&all);
  MPI_Comm_disconnect(&other);
}

static void names(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  if (rank == 0) MPI_Publish_name("a service", MPI_INFO_NULL, "a port");
  MPI_Barrier(world);
  MPI_Lookup_name("a service", MPI_INFO_NULL, port);
  CHECK(strcmp(port, "a port") == 0);
  MPI_Barrier(world);
  if (rank == 0) MPI_Unpublish_name("a service", MPI_INFO_NULL, "a port");
}

// The last rank is stopped before any other has reached it.
static void stopped(int seconds) {
  if (rank != size - 1) {
    sleep(1);
    return;
  }
  if (fork() == 0) {
    sleep(seconds);
    _exit(kill(getppid(), SIGCONT));
  }
  raise(SIGSTOP);
}

int main(int count, char** words) {
  int length;
  MPI_Init(&count, &words);
  MPI_Comm_rank(world, &rank);
  MPI_Comm_size(world, &size);
  MPI_Get_processor_name(host, &length);
  if (!strcmp(words[1], "hello")) hello();
  if (!strcmp(words[1], "everyone")) everyone();
  if (!strcmp(words[1], "tickets")) tickets();
  if (!strcmp(words[1], "busy")) busy();
  if (!strcmp(words[1], "memory")) memory();
  if (!strcmp(words[1], "spawn")) spawn(words[0], words[2]);
  if (!strcmp(words[1], "names")) names();
  if (!strcmp(words[1], "stopped")) stopped(atoi(words[2]));
  if (!strcmp(words[1], "start") && rank == 0) CHECK(system(words[2]) == 0);
  if (!strcmp(words[1], "deadlock")) {
    exercise(world, 1);
    MPI_Recv(NULL, 0, MPI_INT, (rank + 1) % size, 5, world, MPI_STATUS_IGNORE);
  }
  if (!strcmp(words[1], "abort") && rank == size - 1) MPI_Abort(world, 7);
  if (!strcmp(words[1], "stuck") && rank == size - 1) MPI_Probe(0, 7, world, MPI_STATUS_IGNORE);
  if (!strcmp(words[1], "die") && rank == size - 1) raise(SIGKILL);
  MPI_Barrier(world);
  return MPI_Finalize();
}
