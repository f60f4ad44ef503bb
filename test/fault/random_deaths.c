/* Ranks are killed at random moments of messages, collectives, constructors and recovery. The
 * argument is a seed. Whatever call succeeds must have given the right result, and the survivors
 * must finish all steps, and agree on who they are. */
#include <mpi.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define EXPECT(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))
/* Leaves a step if a call fails, as it may only because of a death or a revocation. */
#define TRY(call) \
  if (!works(call, __LINE__)) return 0

enum { steps = 30, most_ranks = 16, longest = 300000, in_recovery = steps + 1, never };

static MPI_Comm comm;
static int rank, size, seed, step, count;
static unsigned short common_random[3];
static unsigned out[longest], in[longest];

static void give_up(const char* what, int line) {
  (void)fprintf(stderr, "seed %d, step %d, rank %d of %d, count %d: line %d: %s\n", seed, step,
                rank, size, count, line, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static int works(int code, int line) {
  int error_class = MPI_SUCCESS;
  MPI_Error_class(code, &error_class);
  if (code == MPI_SUCCESS) return 1;
  if (error_class != MPIX_ERR_PROC_FAILED && error_class != MPIX_ERR_REVOKED) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    give_up(text, line);
  }
  return 0;
}

static void start_drawing(int purpose) {
  const unsigned mixed = (unsigned)(seed * 64 + purpose) * 2654435761U;
  common_random[0] = (unsigned short)(mixed >> 7);
  common_random[1] = (unsigned short)mixed;
  common_random[2] = (unsigned short)(mixed >> 16);
}

static int draw(int limit) { return (int)((nrand48(common_random) >> 8) % limit); }

static unsigned value(int owner, int index) {
  return (unsigned)(owner + 1) * 40503U + (unsigned)index * 7U + (unsigned)(step * 1000 + size);
}

static void expect_data_of(int owner, const unsigned* got, int first) {
  for (int each = 0; each < count; ++each) EXPECT(got[each] == value(owner, first + each));
}

static void expect_sum_below(int ranks) {
  for (int each = 0; each < count; ++each) {
    unsigned sum = 0;
    for (int other = 0; other < ranks; ++other) sum += value(other, each);
    EXPECT(in[each] == sum);
  }
}

static int before(void) { return (rank + size - 1) % size; }
static int after(void) { return (rank + 1) % size; }

/* Waits for each request, since one that is left would go on using the buffers. */
static int wait_for_all(int number, MPI_Request* requests) {
  int good = 1;
  for (int each = 0; each < number; ++each) {
    if (works(MPI_Wait(&requests[each], MPI_STATUS_IGNORE), __LINE__)) continue;
    good = 0;
    MPIX_Comm_revoke(comm);
  }
  return good;
}

static int ring(void) {
  TRY(MPI_Sendrecv(out, count, MPI_UNSIGNED, after(), 1, in, count, MPI_UNSIGNED, before(), 1, comm,
                   MPI_STATUS_IGNORE));
  expect_data_of(before(), in, 0);
  return 1;
}

static int everyone_to_everyone(void) {
  MPI_Request requests[2 * most_ranks];
  count /= size;
  for (int other = 0; other < size; ++other) {
    (other % 2 != 0 ? MPI_Issend : MPI_Isend)(out, count, MPI_UNSIGNED, other, 2, comm,
                                              &requests[other]);
  }
  for (int other = 0; other < size; ++other) {
    MPI_Irecv(in + (size_t)other * count, count, MPI_UNSIGNED, other, 2, comm,
              &requests[size + other]);
  }
  if (!wait_for_all(2 * size, requests)) return 0;
  for (int other = 0; other < size; ++other) expect_data_of(other, in + (size_t)other * count, 0);
  return 1;
}

static int wildcards(void) {
  const int root = draw(size);
  if (rank != root)
    return works(MPI_Send(out, count, MPI_UNSIGNED, root, 3, comm), __LINE__) &&
           works(MPI_Barrier(comm), __LINE__);
  for (int left = size - 1; left != 0; --left) {
    MPI_Status status;
    MPI_Message message = MPI_MESSAGE_NULL;
    if (left % 2 != 0) {
      TRY(MPI_Recv(in, count, MPI_UNSIGNED, MPI_ANY_SOURCE, 3, comm, &status));
    } else {
      TRY(MPI_Mprobe(MPI_ANY_SOURCE, 3, comm, &message, &status));
      TRY(MPI_Mrecv(in, count, MPI_UNSIGNED, &message, MPI_STATUS_IGNORE));
    }
    expect_data_of(status.MPI_SOURCE, in, 0);
  }
  return works(MPI_Barrier(comm), __LINE__);
}

static int buffered_and_strided(void) {
  MPI_Datatype alternate = MPI_DATATYPE_NULL;
  count /= 2;
  MPI_Type_vector(count, 1, 2, MPI_UNSIGNED, &alternate);
  MPI_Type_commit(&alternate);
  const int sent = MPI_Bsend(out, 1, alternate, after(), 4, comm);
  MPI_Type_free(&alternate);
  TRY(sent);
  TRY(MPI_Recv(in, count, MPI_UNSIGNED, before(), 4, comm, MPI_STATUS_IGNORE));
  for (int each = 0; each < count; ++each) EXPECT(in[each] == value(before(), 2 * each));
  return 1;
}

static int partitions(void) {
  MPI_Request requests[2];
  count = count / 4 * 4;
  MPI_Psend_init(out, 4, count / 4, MPI_UNSIGNED, after(), 5, comm, MPI_INFO_NULL, &requests[0]);
  MPI_Precv_init(in, 2, count / 2, MPI_UNSIGNED, before(), 5, comm, MPI_INFO_NULL, &requests[1]);
  MPI_Startall(2, requests);
  MPI_Pready_range(0, 3, requests[0]);
  const int good = wait_for_all(2, requests);
  if (good) expect_data_of(before(), in, 0);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
  return good;
}

static int allreduce_on(MPI_Comm members) {
  TRY(MPI_Allreduce(out, in, count, MPI_UNSIGNED, MPI_SUM, members));
  expect_sum_below(size);
  return 1;
}

static int allreduce(void) { return allreduce_on(comm); }

static int broadcast(void) {
  const int root = draw(size);
  TRY(MPI_Bcast(rank == root ? out : in, count, MPI_UNSIGNED, root, comm));
  if (rank != root) expect_data_of(root, in, 0);
  return 1;
}

static int reduce_and_scan(void) {
  const int root = draw(size);
  TRY(MPI_Reduce(out, in, count, MPI_UNSIGNED, MPI_SUM, root, comm));
  if (rank == root) expect_sum_below(size);
  TRY(MPI_Scan(out, in, count, MPI_UNSIGNED, MPI_SUM, comm));
  expect_sum_below(rank + 1);
  return 1;
}

static int blocks(void) {
  count /= size;
  TRY(MPI_Allgather(out, count, MPI_UNSIGNED, in, count, MPI_UNSIGNED, comm));
  for (int other = 0; other < size; ++other) expect_data_of(other, in + (size_t)other * count, 0);
  TRY(MPI_Alltoall(out, count, MPI_UNSIGNED, in, count, MPI_UNSIGNED, comm));
  for (int other = 0; other < size; ++other) {
    expect_data_of(other, in + (size_t)other * count, rank * count);
  }
  TRY(MPI_Scatter(out, count, MPI_UNSIGNED, in, count, MPI_UNSIGNED, 0, comm));
  expect_data_of(0, in, rank * count);
  return 1;
}

static int nonblocking(void) {
  MPI_Request requests[2];
  MPI_Iallreduce(out, in, count, MPI_UNSIGNED, MPI_SUM, comm, &requests[0]);
  MPI_Ibarrier(comm, &requests[1]);
  const int summed = works(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), __LINE__);
  if (summed) expect_sum_below(size);
  return works(MPI_Wait(&requests[1], MPI_STATUS_IGNORE), __LINE__) && summed;
}

static int persistent(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  TRY(MPI_Allreduce_init(out, in, count, MPI_UNSIGNED, MPI_SUM, comm, MPI_INFO_NULL, &request));
  int good = 1;
  for (int left = 3; good && left != 0; --left) {
    MPI_Start(&request);
    good = works(MPI_Wait(&request, MPI_STATUS_IGNORE), __LINE__);
    if (good) expect_sum_below(size);
  }
  MPI_Request_free(&request);
  return good;
}

static int duplicate(void) {
  MPI_Comm copy = MPI_COMM_NULL;
  TRY(MPI_Comm_dup(comm, &copy));
  const int good = allreduce_on(copy);
  MPI_Comm_free(&copy);
  return good;
}

/* A constructor may fail at some ranks only, so the others must hear of that before they go on. */
static int all_have_made(int code) {
  int good = works(code, __LINE__);
  return works(MPIX_Comm_agree(comm, &good), __LINE__) && good;
}

static int halves(void) {
  if (size < 2) return 1;
  MPI_Comm half = MPI_COMM_NULL, both = MPI_COMM_NULL, merged = MPI_COMM_NULL;
  const int is_high = rank >= size / 2;
  const int good =
      all_have_made(MPI_Comm_split(comm, is_high, rank, &half)) &&
      all_have_made(MPI_Intercomm_create(half, 0, comm, is_high ? 0 : size / 2, 6, &both)) &&
      all_have_made(MPI_Intercomm_merge(both, is_high, &merged)) && allreduce_on(merged);
  if (half != MPI_COMM_NULL) MPI_Comm_free(&half);
  if (both != MPI_COMM_NULL) MPI_Comm_free(&both);
  if (merged != MPI_COMM_NULL) MPI_Comm_free(&merged);
  return good;
}

/* The collectives come first. They end with no revocation, which messages need. */
enum { collective_kinds = 7 };
static int (*const kinds[])(void) = {allreduce,
                                     broadcast,
                                     reduce_and_scan,
                                     blocks,
                                     nonblocking,
                                     persistent,
                                     duplicate,
                                     halves,
                                     ring,
                                     everyone_to_everyone,
                                     wildcards,
                                     buffered_and_strided,
                                     partitions};

static int moment_of_death = never;
static long microseconds_to_live;

/* Up to three ranks die, and often rank 0. Each moment is some time after a step has begun. */
static void draw_fate(int own_rank, int ranks) {
  start_drawing(63);
  for (int left = 1 + draw(3); left != 0; --left) {
    const int victim = draw(3) == 0 ? 0 : draw(ranks);
    const int moment = left > 1 && draw(2) == 0 ? in_recovery : draw(steps + 2) - 1;
    const long delay = 1 + draw(moment < 0 ? 20000 : 20 << draw(9));
    if (victim != own_rank) continue;
    moment_of_death = moment;
    microseconds_to_live = delay;
  }
}

static void reach(int moment) {
  if (moment != moment_of_death) return;
  moment_of_death = never;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec when = {.it_value = {.tv_nsec = 1000 * microseconds_to_live}};
  timer_t timer = {0};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) != 0) abort();
  timer_settime(timer, 0, &when, NULL);
}

static int try_step(void) {
  start_drawing(step);
  const int kind = draw(sizeof kinds / sizeof *kinds);
  const int revokes = kind >= collective_kinds || draw(4) != 0;
  const int limit = (int[]){4, 30, 1000, 16000, 70000, longest}[draw(6)];
  int good = 1;
  for (int left = limit > 1000 ? 2 : 12; good && left != 0; --left) {
    count = 1 + draw(limit);
    for (int each = 0; each < count; ++each) out[each] = value(rank, each), in[each] = 0;
    good = kinds[kind]();
    /* `halves` agrees, so all ranks must leave it together. */
    if (kinds[kind] == halves) break;
  }
  if (!good && revokes) MPIX_Comm_revoke(comm);
  return works(MPIX_Comm_agree(comm, &good), __LINE__) && good;
}

static void recover(void) {
  MPI_Comm rest = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  reach(in_recovery);
  EXPECT(MPIX_Comm_ishrink(comm, &rest, &request) == MPI_SUCCESS);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
  if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
  comm = rest;
  const int before_shrinking = size;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  EXPECT(size < before_shrinking);
}

int main(int argc, char** argv) {
  const char* const born = getenv("PMI_RANK");
  const char* const ranks = getenv("PMI_SIZE");
  if (argc < 2 || born == NULL || ranks == NULL) return 2;
  seed = (int)strtol(argv[1], NULL, 10);
  draw_fate((int)strtol(born, NULL, 10), (int)strtol(ranks, NULL, 10));
  reach(-1);
  MPI_Init(&argc, &argv);
  comm = MPI_COMM_WORLD;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  EXPECT(size > 3 && size <= most_ranks);
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  while (step < steps) {
    reach(step);
    try_step() ? (void)++step : recover();
  }
  printf("rank %s finished as %d of %d\n", born, rank, size);
  reach(steps);
  MPI_Finalize();
  return 0;
}
