/* Shows that RDMA needs no work of its target: rank 1 is stopped by SIGSTOP, with all its threads,
   while rank 0 locks it, gets and puts 1 MiB, and receives a message that it has left behind. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BYTES (1 << 20)

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "not so: %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static int is_stopped(int process) {
  char text[256];
  snprintf(text, sizeof text, "/proc/%d/stat", process);
  FILE* file = fopen(text, "r");
  require(file != NULL && fgets(text, sizeof text, file) != NULL, "the target's state can be read");
  fclose(file);
  return strstr(text, ") T ") != NULL;
}

static int is_filled(const char* bytes, char value) {
  return bytes[0] == value && memcmp(bytes, bytes + 1, BYTES - 1) == 0;
}

static MPI_T_pvar_session session;

static MPI_T_pvar_handle start_counter(const char* name) {
  int index = 0;
  int count = 0;
  MPI_T_pvar_handle handle;
  require(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index) == MPI_SUCCESS, name);
  MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
  MPI_T_pvar_start(session, handle);
  return handle;
}

static unsigned long long value_of(MPI_T_pvar_handle counter) {
  unsigned long long value = 0;
  MPI_T_pvar_read(session, counter, &value);
  return value;
}

static char own[BYTES], got[BYTES];

static void access_stopped_target(MPI_Win window, MPI_Aint place, int lock, int target) {
  MPI_T_pvar_handle reads = start_counter("rdma_reads");
  MPI_T_pvar_handle writes = start_counter("rdma_writes");
  while (!is_stopped(target)) usleep(1000);
  MPI_Win_lock(lock, 1, 0, window);
  const unsigned long long reads_of_lock = value_of(reads);
  const unsigned long long writes_of_lock = value_of(writes);
  MPI_Get(got, BYTES, MPI_CHAR, 1, place, BYTES, MPI_CHAR, window);
  MPI_Win_flush(1, window);
  require(value_of(reads) > reads_of_lock && is_filled(got, 't'), "the get was an RDMA read");
  MPI_Put(own, BYTES, MPI_CHAR, 1, place, BYTES, MPI_CHAR, window);
  MPI_Win_flush(1, window);
  require(value_of(writes) > writes_of_lock, "the put was an RDMA write");
  MPI_Win_unlock(1, window);
  MPI_Recv(got, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  require(is_filled(got, 'm'), "the message arrived");
  require(is_stopped(target), "the target is still stopped");
  printf("with the target stopped: rdma_reads %llu, rdma_writes %llu\n", value_of(reads),
         value_of(writes));
  kill(target, SIGCONT);
}

int main(int argc, char** argv) {
  int rank = 0;
  int level = 0;
  int target = getpid();
  MPI_Init(&argc, &argv);
  MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
  MPI_T_pvar_session_create(&session);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Bcast(&target, 1, MPI_INT, 1, MPI_COMM_WORLD);
  for (int flavor = 0; flavor < 3; ++flavor) {
    MPI_Win window;
    char* part = own;
    MPI_Aint place = 0;
    if (flavor == 0) {
      MPI_Win_create(own, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    } else if (flavor == 1) {
      MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &window);
    } else {
      MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
      MPI_Win_attach(window, own, BYTES);
      MPI_Get_address(own, &place);
    }
    memset(rank == 1 ? part : own, rank == 1 ? 't' : 'o', BYTES);
    MPI_Bcast(&place, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    if (rank == 0) {
      access_stopped_target(window, place, flavor == 0 ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED,
                            target);
    } else {
      MPI_Request sending;
      memset(got, 'm', BYTES);
      MPI_Isend(got, BYTES, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &sending);
      raise(SIGSTOP);
      MPI_Wait(&sending, MPI_STATUS_IGNORE);
      require(is_filled(part, 'o'), "the put arrived");
    }
    MPI_Win_free(&window);
  }
  MPI_T_finalize();
  MPI_Finalize();
  return 0;
}
