/* Times point-to-point patterns and collectives at every size, on any MPI library.
 *
 *   sweep [--fresh] [--from BYTES] [--to BYTES] [PATTERN...]
 *
 * Prints the pattern, the bytes and the median microseconds of one step. The sizes are the powers
 * of two and an odd size between each two. With --fresh, a step first writes what it will send, as
 * a real program does, and that time counts. Every point checks the data that it moved. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
enum { BATCHES = 5, MOST_IN_WINDOW = 64, LARGEST = 64 << 20 };
static const double BATCH_SECONDS = 0.001;

static int rank, ranks, partner, bytes;
static unsigned char *out, *in; /* Every byte of `out` is rank + 1. */

static int window(void) {
  const int fitting = LARGEST / 8 / (bytes + 1);
  return fitting < 1 ? 1 : fitting < MOST_IN_WINDOW ? fitting : MOST_IN_WINDOW;
}

static void ping_pong(void) {
  if (rank < partner) MPI_Send(out, bytes, MPI_BYTE, partner, 0, WORLD);
  MPI_Recv(in, bytes, MPI_BYTE, partner, 0, WORLD, MPI_STATUS_IGNORE);
  if (rank > partner) MPI_Send(out, bytes, MPI_BYTE, partner, 0, WORLD);
}

static void stream(void) {
  MPI_Request requests[MOST_IN_WINDOW];
  const int length = window();
  for (int i = 0; i < length; i++) {
    if (rank > partner) {
      MPI_Isend(out, bytes, MPI_BYTE, partner, 0, WORLD, &requests[i]);
    } else {
      MPI_Irecv(in + (size_t)i * bytes, bytes, MPI_BYTE, partner, 0, WORLD, &requests[i]);
    }
  }
  MPI_Waitall(length, requests, MPI_STATUSES_IGNORE);
  if (rank > partner) {
    MPI_Recv(NULL, 0, MPI_BYTE, partner, 1, WORLD, MPI_STATUS_IGNORE);
  } else {
    MPI_Send(NULL, 0, MPI_BYTE, partner, 1, WORLD);
  }
}

static void exchange(void) {
  MPI_Sendrecv(out, bytes, MPI_BYTE, partner, 0, in, bytes, MPI_BYTE, partner, 0, WORLD,
               MPI_STATUS_IGNORE);
}

static void bcast(void) {
  MPI_Bcast(rank == ranks - 1 ? out : in, bytes, MPI_BYTE, ranks - 1, WORLD);
}
static void reduce(void) { MPI_Reduce(out, in, (bytes + 3) / 4, MPI_INT, MPI_MAX, 0, WORLD); }
static void allreduce(void) { MPI_Allreduce(out, in, (bytes + 3) / 4, MPI_INT, MPI_MAX, WORLD); }
static void gather(void) { MPI_Gather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, 0, WORLD); }
static void scatter(void) {
  MPI_Scatter(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, ranks - 1, WORLD);
}
static void allgather(void) { MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD); }
static void alltoall(void) { MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD); }

/* Whose data rank 0 ends up with. */
enum origin { PARTNER, LAST_RANK, EVERY_RANK };

static const struct pattern {
  const char* name;
  void (*step)(void);
  enum origin origin;
} PATTERNS[] = {
    {"ping_pong", ping_pong, PARTNER},    {"stream", stream, PARTNER},
    {"exchange", exchange, PARTNER},      {"bcast", bcast, LAST_RANK},
    {"reduce", reduce, LAST_RANK},        {"allreduce", allreduce, LAST_RANK},
    {"gather", gather, EVERY_RANK},       {"scatter", scatter, LAST_RANK},
    {"allgather", allgather, EVERY_RANK}, {"alltoall", alltoall, EVERY_RANK},
};

static int fresh;

static double batch(const struct pattern* timed, long steps) {
  const size_t sent =
      (size_t)bytes * (timed->step == scatter || timed->step == alltoall ? ranks : 1);
  MPI_Barrier(WORLD);
  double elapsed = -MPI_Wtime();
  for (long i = 0; i < steps; i++) {
    if (fresh) memset(out, rank + 1 + (int)((steps - 1 - i) % 2), sent);
    timed->step();
  }
  elapsed += MPI_Wtime();
  MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, WORLD);
  return elapsed;
}

static int ascending(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) -
         (*(const double*)left < *(const double*)right);
}

static void check(const struct pattern* timed) {
  for (int block = 0; block < (timed->origin == EVERY_RANK ? ranks : 1); block++) {
    const int from = timed->origin == EVERY_RANK ? block : timed->origin == PARTNER ? 1 : ranks - 1;
    const unsigned char* data = in + (size_t)block * bytes;
    if (bytes == 0 || (data[0] == from + 1 && memcmp(data, data + 1, bytes - 1) == 0)) continue;
    fprintf(stderr, "wrong data in %s of %d bytes\n", timed->name, bytes);
    MPI_Abort(WORLD, 1);
  }
}

static void time_point(const struct pattern* timed) {
  memset(in, 0, (size_t)bytes * ranks);
  long steps = 1;
  batch(timed, 1);
  while (batch(timed, steps) < BATCH_SECONDS) steps *= 2;
  double times[BATCHES];
  for (int i = 0; i < BATCHES; i++) times[i] = batch(timed, steps) / (double)steps;
  if (rank != 0) return;
  check(timed);
  qsort(times, BATCHES, sizeof *times, ascending);
  const int messages = timed->step == stream ? window() : timed->step == ping_pong ? 2 : 1;
  printf("%s %d %.4f\n", timed->name, bytes, 1e6 * times[BATCHES / 2] / messages);
}

static void sweep(const struct pattern* timed, long smallest, long largest) {
  for (int power = 0; power <= largest; power = power == 0 ? 1 : 2 * power) {
    const int sizes[] = {power, (power + power / 2) | 1};
    for (int i = 0; i < (power < 2 ? 1 : 2); i++) {
      bytes = sizes[i];
      if (bytes >= smallest && bytes <= largest) time_point(timed);
    }
  }
}

static int is_listed(const char* name, char** words) {
  while (*words != NULL && strcmp(*words, name) != 0) words++;
  return *words != NULL;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  partner = rank ^ 1;
  long smallest = 0;
  long largest = LARGEST;
  char** word = argv + 1;
  for (; *word != NULL && **word == '-'; word++) {
    if (strcmp(*word, "--fresh") == 0) {
      fresh = 1;
    } else if (word[1] != NULL && (strcmp(*word, "--from") == 0 || strcmp(*word, "--to") == 0)) {
      *(word[0][2] == 'f' ? &smallest : &largest) = strtol(word[1], NULL, 0);
      word++;
    } else {
      largest = -1;
    }
  }
  if (ranks % 2 != 0 || largest < 0 || largest > LARGEST) {
    fputs(
        "usage, on an even number of ranks and up to 64 MiB:\n"
        "  sweep [--fresh] [--from BYTES] [--to BYTES] [PATTERN...]\n",
        stderr);
    MPI_Abort(WORLD, 2);
  }
  const size_t room = (size_t)largest * ranks + LARGEST / 8;
  if (posix_memalign((void**)&out, 4096, room) != 0 ||
      posix_memalign((void**)&in, 4096, room) != 0) {
    MPI_Abort(WORLD, 1);
  }
  memset(out, rank + 1, room);
  for (size_t i = 0; i < sizeof PATTERNS / sizeof *PATTERNS; i++) {
    if (*word == NULL || is_listed(PATTERNS[i].name, word)) sweep(&PATTERNS[i], smallest, largest);
  }
  free(out);
  free(in);
  MPI_Finalize();
  return 0;
}
