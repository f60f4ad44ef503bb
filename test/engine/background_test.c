/* What the helper thread does while the program makes no MPI call. A step that never comes ends the
 * test at its time limit. */
#include <glob.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(ok)                                                                            \
  ((ok) ? 0                                                                                  \
        : (fprintf(stderr, "rank %d, %s, line %d: not %s\n", rank, __func__, __LINE__, #ok), \
           MPI_Abort(MPI_COMM_WORLD, 1)))

enum { most = 1 << 18, many_receives = 50000 };

static int rank, size, in[most], out[most];
static pthread_t main_thread;

static void compute_until_output_is(int count, int value) {
  for (int each = 0; each < count; ++each) {
    while (((volatile int*)out)[each] != value) usleep(500);
  }
}

static void fill(int count, int value) {
  for (int each = 0; each < count; ++each) in[each] = value, out[each] = -1;
}

static void a_nonblocking_collective_goes_through_all_rounds(int count) {
  MPI_Request request;
  fill(count, rank + 1);
  MPI_Iallreduce(in, out, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  compute_until_output_is(count, size * (size + 1) / 2);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  fill(count, rank + 1);
  MPI_Iscan(in, out, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  compute_until_output_is(count, (rank + 1) * (rank + 2) / 2);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void a_persistent_collective_goes_through_all_rounds(int count) {
  MPI_Request request;
  MPI_Allreduce_init(in, out, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
  for (int turn = 1; turn <= 4; ++turn) {
    fill(count, turn);
    usleep(5000 * ((rank + turn) % 3)); /* The helper is found napping, and asleep. */
    MPI_Start(&request);
    compute_until_output_is(count, size * turn);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Request_free(&request);
}

static void add_on_main_thread(void* from, void* to, int* count, MPI_Datatype* type) {
  CHECK(*type == MPI_INT && pthread_equal(pthread_self(), main_thread));
  for (int each = 0; each < *count; ++each) ((int*)to)[each] += ((int*)from)[each];
}

static void a_users_operation_waits_for_an_mpi_call(int count) {
  MPI_Op add;
  MPI_Request request;
  MPI_Op_create(add_on_main_thread, 1, &add);
  fill(count, 2);
  MPI_Iallreduce(in, out, count, MPI_INT, add, MPI_COMM_WORLD, &request);
  usleep(50000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int each = 0; each < count; ++each) CHECK(out[each] == 2 * size);
  MPI_Op_free(&add);
}

/* The context switches of the library's threads, of which the helper must be one. */
static long switches_of_library(void) {
  long sum = 0;
  int helpers = 0;
  glob_t threads;
  CHECK(glob("/proc/self/task/*/status", 0, NULL, &threads) == 0);
  for (size_t each = 0; each < threads.gl_pathc; ++each) {
    FILE* const status = fopen(threads.gl_pathv[each], "r");
    int is_ours = 0;
    for (char line[256]; status != NULL && fgets(line, sizeof line, status) != NULL;) {
      is_ours |= strstr(line, "Name:\tmpixx-") == line;
      helpers += strcmp(line, "Name:\tmpixx-helper\n") == 0;
      if (is_ours && strstr(line, "ctxt_switches:")) sum += atol(strchr(line, ':') + 1);
    }
    if (status != NULL) fclose(status);
  }
  globfree(&threads);
  CHECK(helpers == 1);
  return sum;
}

/* Returns after a stretch in which no thread of the library has run. */
static void compute_until_library_is_still(int milliseconds) {
  usleep(50000);
  for (long before = -1, now; (now = switches_of_library()) != before; before = now) {
    usleep(1000 * milliseconds);
  }
}

static void an_idle_helper_never_wakes_and_misses_no_message(void) {
  static MPI_Request requests[many_receives];
  MPI_Request large[2];
  for (int each = 0; each < many_receives; ++each) {
    MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &requests[each]);
  }
  fill(most, 7);
  MPI_Irecv(out, most, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, &large[0]);
  MPI_Barrier(MPI_COMM_WORLD);
  compute_until_library_is_still(1200);
  MPI_Barrier(MPI_COMM_WORLD);
  usleep(20000 * rank);
  MPI_Isend(in, most, MPI_INT, (rank + size - 1) % size, 0, MPI_COMM_WORLD, &large[1]);
  compute_until_output_is(most, 7);
  MPI_Waitall(2, large, MPI_STATUSES_IGNORE);
  for (int each = 0; each < many_receives; ++each) MPI_Cancel(&requests[each]);
  MPI_Waitall(many_receives, requests, MPI_STATUSES_IGNORE);
}

/* Over a network, the last sends of a burst are held back. Rank 0 then makes no call until rank 1
 * has them all, which it shows by a put. */
static void a_sleeping_helper_sends_what_a_call_has_left(void) {
  enum { burst = 20 };
  MPI_Win window;
  MPI_Request requests[burst];
  fill(burst, 9);
  MPI_Win_create(out, sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  compute_until_library_is_still(100);
  if (rank == 0) {
    for (int each = 0; each < burst; ++each) {
      MPI_Isend(&in[each], 1, MPI_INT, 1, 2, MPI_COMM_WORLD, &requests[each]);
    }
    compute_until_output_is(1, 9);
    MPI_Waitall(burst, requests, MPI_STATUSES_IGNORE);
  } else if (rank == 1) {
    for (int each = 0; each < burst; ++each) {
      MPI_Recv(&in[each], 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(in, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
  }
  MPI_Win_free(&window);
}

/* Rank 0 waits for a third of a second, which a 4 ms tick would interrupt 80 times. */
static void the_helper_sleeps_through_a_long_wait(void) {
  MPI_Request request;
  fill(most, 3);
  MPI_Barrier(MPI_COMM_WORLD);
  const long before = switches_of_library();
  if (rank != 0) usleep(330000);
  MPI_Iallreduce(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(rank != 0 || switches_of_library() - before < 40);
}

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, argc > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  main_thread = pthread_self();
  for (int count = 1; count <= most; count *= 512) {
    a_nonblocking_collective_goes_through_all_rounds(count);
    a_persistent_collective_goes_through_all_rounds(count);
    a_users_operation_waits_for_an_mpi_call(count);
  }
  an_idle_helper_never_wakes_and_misses_no_message();
  a_sleeping_helper_sends_what_a_call_has_left();
  the_helper_sleeps_through_a_long_wait();
  return MPI_Finalize();
}
