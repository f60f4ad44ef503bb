/* Programs that hang, that only seem to, or that fail. A comment names a line for the test. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#include "test/debug/scene.h"

static int value;
static const char* own_program;
static char large[1 << 20];

static void receive(int from, int tag) {
  MPI_Recv(&value, 1, MPI_INT, from, tag, WORLD, IGNORE); /* receive */
  ++value;
}

static void* send_late(void* unused) {
  sleep(3);
  MPI_Send(large, 1, MPI_INT, 1, 0, WORLD);
  return unused;
}

static void* receive_in_vain(void* unused) {
  MPI_Recv(large, 1, MPI_INT, 1 - rank, 9, WORLD, IGNORE);
  return unused;
}

static void* sleep_forever(void* unused) {
  while (pause()) {
  }
  return unused;
}

static sem_t semaphores[2];

/* This is how the workers of a pool wait when they have no work. */
static void* wait_for_work(void* unused) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  while (pthread_cond_wait(&has_work, &mutex) == 0) {
  }
  return unused;
}

static void start_idle_pool(void) {
  pthread_t thread;
  for (int i = 0; i < 3; ++i) pthread_create(&thread, NULL, wait_for_work, NULL);
}

static void post_on_signal(int number) { sem_post(&semaphores[number != SIGUSR1]); }

static void* return_baton(void* unused) {
  while (sem_wait(&semaphores[1]) == 0) sem_post(&semaphores[0]);
  return unused;
}

/* Waits outside MPI for at least three seconds, in the way that the scene names. */
static void* send_after_other_wait(void* unused) {
  const time_t end = time(NULL) + 4;
  pthread_t thread;
  for (int i = 0; i < 2; ++i) sem_init(&semaphores[i], 0, 0);
  SCENE(threads_one_waits_with_a_limit) sem_timedwait(semaphores, &(struct timespec){end, 0});
  SCENE(threads_one_waits_for_input) REQUIRE(getc(popen("sleep 3; echo", "r")) == '\n');
  SCENE(threads_one_waits_for_a_signal) {
    char command[64];
    signal(SIGUSR1, post_on_signal);
    snprintf(command, sizeof command, "(sleep 3; kill -USR1 %d) &", getpid());
    REQUIRE(system(command) == 0);
    sem_wait(semaphores);
  }
  SCENE(threads_one_waits_for_a_process) {
    sem_t* shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(shared, 1, 0);
    if (fork() == 0) sleep(3), _exit(sem_post(shared));
    sem_wait(shared);
  }
  SCENE(threads_one_waits_in_turns) {
    pthread_create(&thread, NULL, return_baton, NULL);
    while (time(NULL) < end) sem_post(&semaphores[1]), sem_wait(&semaphores[0]);
  }
  MPI_Send(large, 1, MPI_INT, 1, 0, WORLD);
  return unused;
}

static void* complete_late(void* request) {
  sleep(3);
  MPI_Grequest_complete(*(MPI_Request*)request);
  return NULL;
}

static int query(void* state, MPI_Status* status) { return state == status; }
static int release(void* state) { return state != NULL; }
static int cancel(void* state, int done) { return state != NULL && done; }
static void leave_on_alarm(int number) { _exit(number == SIGALRM ? 42 : 1); }

static int overflow(volatile int depth) {
  volatile char frame[512] = {0};
  return depth < 0 ? 0 : overflow(depth + 1) + frame[depth % 512];
}

static MPI_Group group_of(int member) {
  MPI_Group all, one;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 1, &member, &one);
  return one;
}

/* Gives the intercommunicator between a job and its one child, which plays the same scene. */
static MPI_Comm family(int* is_child) {
  MPI_Comm made;
  MPI_Comm_get_parent(&made);
  *is_child = made != MPI_COMM_NULL;
  if (*is_child) return made;
  char* arguments[] = {(char*)wanted_scene, NULL};
  MPI_Comm_spawn(own_program, arguments, 1, MPI_INFO_NULL, 0, WORLD, &made, MPI_ERRCODES_IGNORE);
  return made;
}

static void deadlocks(void) {
  const int next = (rank + 1) % size;
  MPI_Request requests[2];
  MPI_Comm other;
  MPI_Win window;
  pthread_t thread;
  SCENE(ring) receive(next, 5);
  SCENE(after_traffic) {
    for (int i = 0; i < 300; ++i) {
      MPI_Sendrecv_replace(large, 1 << i % 21, MPI_CHAR, next, 0, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    }
    MPI_Probe(MPI_ANY_SOURCE, 3, WORLD, IGNORE);
  }
  SCENE(large_sends) MPI_Send(large, sizeof large, MPI_CHAR, next, 6, WORLD);
  SCENE(wrong_communicator) {
    MPI_Comm_dup(WORLD, &other);
    MPI_Comm_set_name(other, "copy");
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 5, other);
    if (rank == 1) receive(0, 5);
  }
  SCENE(any_of_two) {
    for (int i = 0; i < 2; ++i) MPI_Irecv(large + i, 1, MPI_CHAR, next, i, WORLD, &requests[i]);
    MPI_Waitany(2, requests, &value, IGNORE);
  }
  SCENE(missed_barrier) if (rank != 2) MPI_Barrier(WORLD);
  /* Calls that are frequent need no messages on one machine. */
  SCENE(missed_last_barrier) for (int i = rank; i < 300; ++i) MPI_Barrier(WORLD);
  SCENE(no_post) {
    MPI_Win_create(large, 8, 1, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0) MPI_Win_start(group_of(1), 0, window);
    if (rank == 2) MPI_Win_post(group_of(1), 0, window);
    if (rank == 2) MPI_Win_wait(window);
    MPI_Win_fence(0, window);
  }
  SCENE(crossed_locks) {
    void* base;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window);
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
  }
  SCENE(closed_port) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Close_port(port);
    receive(next, 5);
  }
  SCENE(after_child) {
    int is_child;
    other = family(&is_child);
    MPI_Comm_disconnect(&other);
    if (!is_child) receive(next, 5);
  }
  SCENE(unready_partition) {
    if (rank == 0) MPI_Psend_init(large, 2, 1, MPI_CHAR, 1, 0, WORLD, MPI_INFO_NULL, requests);
    if (rank == 1) MPI_Precv_init(large, 2, 1, MPI_CHAR, 0, 0, WORLD, MPI_INFO_NULL, requests);
    MPI_Start(requests);
    if (rank == 0) MPI_Pready(0, requests[0]);
    MPI_Wait(requests, IGNORE);
  }
  SCENE(beside_other_thread) {
    pthread_create(&thread, NULL, sleep_forever, NULL);
    alarm(100);
    receive(next, 5);
  }
  SCENE(threads_miss_on_a_copy) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Send(&value, 1, MPI_INT, 1 - rank, 42, copy);
    MPI_Recv(&value, 1, MPI_INT, 1 - rank, 41, copy, IGNORE);
  }
  SCENE(threads_all_wait) {
    pthread_create(&thread, NULL, receive_in_vain, NULL);
    receive(next, 5);
  }
  SCENE(threads_idle_in_a_pool) {
    start_idle_pool();
    if (rank == 0) pthread_create(&thread, NULL, receive_in_vain, NULL);
    receive(next, 5);
  }
  /* A collective of no data returns at once, so the others go on to their next call. */
  SCENE(gather_of_nothing) {
    MPI_Gather(&value, rank == 0, MPI_INT, large, 1, MPI_INT, 0, WORLD);
    MPI_Barrier(WORLD);
  }
}

static void* pass_barrier_and_send(void* unused) {
  usleep(300000);
  MPI_Barrier(WORLD);
  MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
  return unused;
}

static void no_deadlocks(void) {
  pthread_t thread;
  SCENE(slow) {
    if (rank == 0) send_late(NULL);
    if (rank == 1) receive(0, 0);
  }
  /* Each rank has said that it is stuck at some time, and the two counts agree. */
  SCENE(slow_in_turn) {
    for (int turn = 0; turn < 2; ++turn) {
      for (int i = 0; i < 300; ++i) MPI_Barrier(WORLD);
      if (rank == turn) usleep(1600000);
      MPI_Barrier(WORLD);
    }
  }
  SCENE(threads_one_computes) {
    if (rank == 0) pthread_create(&thread, NULL, send_late, NULL);
    receive(1 - rank, 0);
    if (rank == 0) pthread_join(thread, NULL);
    if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
  }
  if (strncmp(wanted_scene, "threads_one_waits_", 18) == 0) {
    start_idle_pool();
    if (rank == 1) scene_found = 1;
    if (rank == 0) pthread_create(&thread, NULL, send_after_other_wait, NULL);
    receive(1 - rank, 0);
    if (rank == 0) pthread_join(thread, NULL);
    if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, WORLD);
  }
  SCENE(generalized) {
    MPI_Request request, copy;
    MPI_Grequest_start(query, release, cancel, NULL, &request);
    copy = request;
    pthread_create(&thread, NULL, complete_late, &copy);
    MPI_Wait(&request, IGNORE);
    pthread_join(thread, NULL);
  }
  SCENE(alarm) {
    signal(SIGALRM, leave_on_alarm);
    if (rank == 0) alarm(3);
    receive(1 - rank, 0);
  }
  /* The child waits for its parent, first on a live communicator and then on a freed one. */
  SCENE(slow_parent) {
    int is_child;
    MPI_Comm other = family(&is_child);
    MPI_Request request;
    for (int round = 0; round < 2; ++round) {
      if (!is_child) usleep(1800000);
      if (!is_child) MPI_Isend(&value, 1, MPI_INT, 0, 0, other, &request);
      if (is_child) MPI_Irecv(&value, 1, MPI_INT, 0, 0, other, &request);
      if (round == 1) MPI_Comm_free(&other);
      MPI_Wait(&request, IGNORE);
    }
  }
  SCENE(open_port) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm client;
    if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &client);
  }
  /* The test stops rank 1, which has been stuck, before its message comes. */
  SCENE(stopped) {
    if (rank == 1) printf("%d\n", getpid());
    if (rank == 0) REQUIRE(getchar() == '\n');
    if (rank == 1) receive(0, 0);
    MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, WORLD);
    if (rank == 0) receive(1, 0);
  }
  /* Rank 1 passes a barrier in shared memory while rank 0, which has two waiting threads, is
     stopped. The thread in the barrier is not the one that answers the launcher. */
  SCENE(threads_stopped) {
    pthread_t second;
    int process = getpid();
    for (int i = 0; i < 40; ++i) MPI_Barrier(WORLD);
    MPI_Bcast(&process, 1, MPI_INT, 0, WORLD);
    if (rank == 0) {
      pthread_create(&second, NULL, pass_barrier_and_send, NULL);
      receive(1, 0);
      pthread_join(second, NULL);
    } else {
      char command[64];
      sleep(2);
      kill(process, SIGSTOP);
      snprintf(command, sizeof command, "(sleep 2; kill -CONT %d) &", process);
      REQUIRE(system(command) == 0);
      MPI_Barrier(WORLD);
      receive(0, 0);
      MPI_Send(&process, 1, MPI_INT, 0, 0, WORLD);
    }
  }
  SCENE(mixed) {
    MPI_Barrier(WORLD);
    if (rank == 0) puts("running");
    if (rank == 0) sleep_forever(NULL);
    while (rank == 1) MPI_Iprobe(0, 0, WORLD, &value, IGNORE), usleep(10);
    receive(0, 8);
  }
}

static void failures(void) {
  SCENE(same_error) MPI_Send(&value, -1, MPI_INT, 0, 0, WORLD); /* negative */
  SCENE(similar_errors) MPI_Send(&value, 1, MPI_INT, size + rank, 0, WORLD);
  SCENE(crash) {
    int* volatile nowhere = NULL;
    if (rank == 1) *nowhere = 1; /* crash */
  }
  SCENE(crash_inside)
  MPI_Sendrecv((void*)8, 1, MPI_INT, rank, 0, large, 1, MPI_INT, rank, 0, WORLD, IGNORE);
  SCENE(overflow) value = overflow(0);
  SCENE(aborts) abort(); /* abort */
}

static void play(void) {
  deadlocks();
  no_deadlocks();
  failures();
  SCENE(unbalanced) {
    for (int i = 0; i < 10; ++i) {
      if (rank == 1) usleep(50000);
      MPI_Allreduce(MPI_IN_PLACE, large, 100, MPI_INT, MPI_SUM, WORLD);
    }
  }
}

int main(int argc, char** argv) {
  own_program = argv[0];
  return run_scene(argc, argv);
}
