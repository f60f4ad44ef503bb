/* Correct programs for conditions_test.py. Some set up their own hard conditions. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "test/debug/scene.h"

/* Messages of all protocols into fresh memory, a collective, and both kinds of window. */
static void exercise(int longest) {
  const int next = (rank + 1) % size, before = (rank + size - 1) % size;
  for (int count = 1; count <= longest; count *= 8) {
    int *out = malloc(count * sizeof(int)), *in = malloc(count * sizeof(int)), *base;
    MPI_Request request;
    MPI_Win windows[2];
    for (int i = 0; i < count; ++i) out[i] = rank + i;
    MPI_Irecv(in, count, MPI_INT, before, 0, WORLD, &request);
    MPI_Send(out, count, MPI_INT, next, 0, WORLD);
    MPI_Wait(&request, IGNORE);
    for (int i = 0; i < count; ++i) REQUIRE(in[i] == before + i);
    MPI_Allreduce(out, in, count, MPI_INT, MPI_MAX, WORLD);
    for (int i = 0; i < count; ++i) REQUIRE(in[i] == size - 1 + i);
    free(in);
    in = malloc(count * sizeof(int));
    MPI_Win_create(in, count * sizeof(int), 1, MPI_INFO_NULL, WORLD, &windows[0]);
    MPI_Win_allocate(count * sizeof(int), 1, MPI_INFO_NULL, WORLD, &base, &windows[1]);
    for (int each = 0; each < 2; ++each) {
      MPI_Win_fence(0, windows[each]);
      MPI_Put(out, count, MPI_INT, next, 0, count, MPI_INT, windows[each]);
      MPI_Win_fence(0, windows[each]);
      for (int i = 0; i < count; ++i) REQUIRE((each == 0 ? in : base)[i] == before + i);
      MPI_Win_free(&windows[each]);
    }
    free(out);
    free(in);
  }
}

enum { passed_ints = 1 << 15 };
static int passed_on[2];

/* Each thread's receives are often served by the other. Only a message orders `passed_on`. */
static void* exchange(void* index) {
  const int own = (int)(size_t)index;
  for (int round = 0; round < 30; ++round) {
    const int count = passed_ints >> round % 16;
    int *out = malloc(count * sizeof(int)), *in = malloc(count * sizeof(int));
    MPI_Request requests[2];
    for (int i = 0; i < count; ++i) out[i] = round + i;
    MPI_Irecv(in, count, MPI_INT, 1 - rank, own, WORLD, &requests[0]);
    MPI_Isend(out, count, MPI_INT, 1 - rank, own, WORLD, &requests[1]);
    if (round % 2 == own) usleep(1000);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; ++i) REQUIRE(in[i] == round + i);
    free(out);
    free(in);
  }
  passed_on[own] = 1;
  MPI_Sendrecv(NULL, 0, MPI_INT, rank, 2 + own, NULL, 0, MPI_INT, rank, 3 - own, WORLD, IGNORE);
  REQUIRE(passed_on[1 - own] == 1);
  return NULL;
}

static void* race(void* unused) {
  MPI_Barrier(MPI_COMM_SELF);
  ++passed_on[0];
  return unused;
}

static void deny(int call) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

static volatile sig_atomic_t interruptions;
static void count_interruption(int number) { interruptions += number == SIGALRM; }

/* The backlog is left unreceived, which saves most of the time. */
static void flood(void) {
  enum { messages = 2000000 };
  static char message[1024];
  struct rusage usage;
  for (int i = 0; rank == 0 && i < messages; ++i) {
    MPI_Request request;
    MPI_Isend(message, sizeof message, MPI_CHAR, 1, 1, WORLD, &request);
    MPI_Request_free(&request);
  }
  if (rank == 0) MPI_Send(message, 1, MPI_CHAR, 1, 2, WORLD);
  if (rank != 1) return;
  MPI_Recv(message, 1, MPI_CHAR, 0, 2, WORLD, IGNORE);
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss / 1024);
}

static void expect_no_memory(int code) {
  int error_class;
  MPI_Error_class(code, &error_class);
  REQUIRE(error_class == MPI_ERR_NO_MEM);
}

static void run_out_of_memory(void) {
  enum { most_requests = 2000000, large = 64 << 20 };
  static MPI_Request requests[most_requests];
  static char data[large];
  long pages;
  void* memory;
  MPI_Win window;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  /* The first message from a process needs memory too, and has no call that could fail. */
  exercise(1);
  MPI_Sendrecv_replace(data, 1, MPI_CHAR, rank, 0, rank, 0, WORLD, IGNORE);
  FILE* sizes = fopen("/proc/self/statm", "r");
  REQUIRE(fscanf(sizes, "%ld", &pages) == 1);
  struct rlimit limit = {pages * getpagesize() + (16 << 20), RLIM_INFINITY};
  REQUIRE(setrlimit(RLIMIT_AS, &limit) == 0);

  expect_no_memory(MPI_Alloc_mem(1 << 30, MPI_INFO_NULL, &memory));
  expect_no_memory(MPI_Win_allocate(1 << 30, 1, MPI_INFO_NULL, WORLD, &memory, &window));
  MPI_Datatype huge;
  MPI_Type_create_hvector(16, large, 0, MPI_CHAR, &huge);
  MPI_Type_commit(&huge);
  expect_no_memory(MPI_Bsend(data, 1, huge, rank, 0, WORLD));
  /* The ranks use up their memory in turn, since a message that arrives then would end the job. */
  if (rank != 0) MPI_Recv(data, 0, MPI_CHAR, rank - 1, 0, WORLD, IGNORE);
  int made = 0, code = MPI_SUCCESS;
  while (made < most_requests &&
         !(code = MPI_Irecv(data, 0, MPI_CHAR, rank, made, WORLD, &requests[made])))
    ++made;
  expect_no_memory(code);
  while (made-- > 0) {
    REQUIRE(MPI_Cancel(&requests[made]) == MPI_SUCCESS);
    REQUIRE(MPI_Wait(&requests[made], IGNORE) == MPI_SUCCESS);
  }
  limit.rlim_cur = RLIM_INFINITY;
  setrlimit(RLIMIT_AS, &limit);
  if (rank + 1 != size) MPI_Send(data, 0, MPI_CHAR, rank + 1, 0, WORLD);
  for (int other = 0; rank + 1 == size && other < rank; ++other)
    MPI_Send(data, 0, MPI_CHAR, other, 0, WORLD);
  if (rank + 1 != size) MPI_Recv(data, 0, MPI_CHAR, size - 1, 0, WORLD, IGNORE);
  exercise(1 << 15);
}

static void play(void) {
  SCENE(small) exercise(1 << 9);
  SCENE(plain) exercise(1 << 18);
  SCENE(denied) exercise(1 << 18);
  SCENE(forever) for (;;) exercise(1 << 18);
  SCENE(flood) flood();
  SCENE(out_of_memory) run_out_of_memory();
  SCENE(threads) {
    pthread_t second;
    pthread_create(&second, NULL, exchange, (void*)1);
    exchange(NULL);
    pthread_join(second, NULL);
  }
  SCENE(threads_race) {
    pthread_t second;
    pthread_create(&second, NULL, race, NULL);
    ++passed_on[0];
    pthread_join(second, NULL);
  }
  SCENE(interrupted) {
    while (interruptions < 100) usleep(100);
    exercise(1 << 18);
  }
  SCENE(children) {
    int status;
    exercise(1 << 18);
    if (fork() == 0) exit(3);
    REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == 3);
    REQUIRE(WEXITSTATUS(system("exit 4")) == 4);
    exercise(1 << 18);
  }
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "denied") == 0) {
    deny(SYS_process_vm_readv);
    deny(SYS_process_vm_writev);
    deny(SYS_membarrier);
  }
  if (argc > 1 && strcmp(argv[1], "interrupted") == 0) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_interruption}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  }
  return run_scene(argc, argv);
}
