/* What the seeded tests of windows and files share. A job runs rounds. In each, one rank is killed
 * at a random moment of a scenario, or else revokes its object, and the rest go on to the next. */
#pragma once

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define EXPECT(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))
/* Says whether a call has succeeded. It may fail only as this round allows. */
#define WORKS(call) works(call, __LINE__)

enum { most_ranks = 16 };

struct scenario {
  const char* name;
  void (*run)(void);
};

static MPI_Comm comm;
static int rank, size, victim, seed;
static int revokes; /* The victim revokes, and does not die. */
static const char* running = "start";
static unsigned short common_random[3];
static double revocation_time;

static inline void give_up(const char* what, int line) {
  (void)fprintf(stderr, "seed %d, %s, rank %d of %d, victim %d: line %d: %s\n", seed, running, rank,
                size, victim, line, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/* All ranks draw the same numbers, so they must draw equally often. */
static inline int draw(int limit) { return (int)(nrand48(common_random) % limit); }

static inline int class_of(int code) {
  int error_class = MPI_SUCCESS;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static inline int works(int code, int line) {
  if (code != MPI_SUCCESS &&
      class_of(code) != (revokes ? MPIX_ERR_REVOKED : MPIX_ERR_PROC_FAILED)) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    give_up(text, line);
  }
  return code == MPI_SUCCESS;
}

static inline void die_in(long microseconds) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec when = {.it_value = {.tv_nsec = 1000 * microseconds}};
  timer_t timer = {0};
  EXPECT(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  EXPECT(timer_settime(timer, 0, &when, NULL) == 0);
}

static inline void start_clock(void) {
  const long microseconds = 1 + draw(200 << draw(8));
  revocation_time = MPI_Wtime() + 1e-6 * (double)microseconds;
  if (rank == victim && !revokes) die_in(microseconds);
}

static inline int is_time_to_revoke(void) {
  return revokes && rank == victim && MPI_Wtime() > revocation_time;
}

static inline int is_alive(int other) { return revokes || other != victim; }

static inline int victim_has_died(void) {
  MPI_Group failed = MPI_GROUP_NULL;
  int count = 0;
  MPIX_Comm_get_failed(comm, &failed);
  MPI_Group_size(failed, &count);
  MPI_Group_free(&failed);
  return count != 0;
}

static inline void await_death(void) {
  while (!victim_has_died()) usleep(200);
}

static inline int all_survivors(int flag) {
  MPIX_Comm_agree(comm, &flag);
  return flag;
}

/* The arguments are a seed, and "revoke" for a job in which nobody dies. */
static inline int run_rounds(int argc, char** argv, const struct scenario* scenarios, int count) {
  enum { rounds = 3 };
  MPI_Init(&argc, &argv);
  seed = (int)strtol(argv[1], NULL, 10);
  revokes = argc > 2;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int round = 0; round < rounds; ++round) {
    const struct scenario* const next = &scenarios[(seed * rounds + round) % count];
    const unsigned mixed = (unsigned)(seed * rounds + round) * 2654435761U;
    common_random[1] = (unsigned short)mixed;
    common_random[2] = (unsigned short)(mixed >> 16);
    common_random[0] = 1;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    EXPECT(size >= 3 && size <= most_ranks);
    victim = draw(size);
    running = next->name;
    EXPECT(all_survivors(1));
    next->run();
    if (revokes) continue;
    while (rank == victim) pause();
    await_death();
    MPI_Comm rest = MPI_COMM_NULL;
    EXPECT(MPIX_Comm_shrink(comm, &rest) == MPI_SUCCESS);
    MPI_Comm_free(&comm);
    comm = rest;
  }
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  EXPECT(MPI_Barrier(comm) == MPI_SUCCESS);
  MPI_Comm_free(&comm);
  MPI_Finalize();
  if (rank == 0) printf("%d ranks finished\n", size);
  return 0;
}
