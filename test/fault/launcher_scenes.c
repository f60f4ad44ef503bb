/* Programs whose processes die, for launcher_test.py. The first argument names a scene. */
#define _GNU_SOURCE
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CHECK(holds) \
  ((holds) ? (void)0 : (fprintf(stderr, "line %d fails\n", __LINE__), (void)MPI_Abort(WORLD, 99)))
#define WORLD MPI_COMM_WORLD

static char** words;
static int born;
static MPI_Comm parents;

static int is(int index, const char* word) { return words[index] && !strcmp(words[index], word); }

static int class_of(int code) {
  MPI_Error_class(code, &code);
  return code;
}

static int size_of(MPI_Comm comm) {
  int size = 0;
  MPI_Comm_size(comm, &size);
  return size;
}

static void start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_get_parent(&parents);
  if (parents != MPI_COMM_NULL) MPI_Comm_set_errhandler(parents, MPI_ERRORS_RETURN);
}

static void die(void) { raise(SIGKILL); }

static void die_in(long microseconds) {
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  struct itimerspec when = {
      .it_value = {microseconds / 1000000, microseconds % 1000000 * 1000 + 1}};
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &when, NULL);
}

static void await_death_of(int rank, MPI_Comm comm) {
  CHECK(class_of(MPI_Recv(NULL, 0, MPI_INT, rank, 0, comm, MPI_STATUS_IGNORE)) ==
        MPIX_ERR_PROC_FAILED);
}

/* Shrinks until the survivors have counted each other. */
static MPI_Comm survivors_of(MPI_Comm comm) {
  for (;;) {
    int one = 1, count = 0;
    CHECK(MPIX_Comm_shrink(comm, &comm) == MPI_SUCCESS);
    int good = MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS;
    if (MPIX_Comm_agree(comm, &good) != MPI_SUCCESS || !good) continue;
    CHECK(count == size_of(comm));
    return comm;
  }
}

static int finish(MPI_Comm comm) {
  printf("%d survive\n", size_of(survivors_of(comm)));
  return MPI_Finalize();
}

static void end_as(const char* how) {
  if (!strcmp(how, "kill")) die();
  if (!strcmp(how, "abort_self")) MPI_Abort(MPI_COMM_SELF, 7);
  if (!strcmp(how, "err_on_self")) {
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ABORT);
    MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_RANK);
  }
  if (!strcmp(how, "abort_world")) MPI_Abort(WORLD, 7);
  exit(!strcmp(how, "rank") ? born : atoi(how));
}

/* ends HOW WHEN FIRST: the ranks from FIRST on end before, during or after their use of MPI. */
static int ends(void) {
  const int is_victim = born >= atoi(words[4]);
  if (is_victim && is(3, "before")) end_as(words[2]);
  start();
  if (is_victim && is(3, "during")) end_as(words[2]);
  finish(WORLD);
  if (is_victim) end_as(words[2]);
  return 0;
}

/* timed RANK MICROSECONDS */
static int timed(void) {
  if (born == atoi(words[2])) die_in(atol(words[3]));
  start();
  return finish(WORLD);
}

static int fatal(void) {
  MPI_Init(NULL, NULL);
  if (born == 1) die();
  MPI_Barrier(WORLD);
  return MPI_Finalize();
}

static int in_session(void) {
  MPI_Session session;
  MPI_Group all;
  MPI_Comm comm;
  if (born == 1 && is(2, "before")) die();
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  if (born == 1 && is(2, "closed")) MPI_Session_finalize(&session);
  if (born == 1) die();
  const int code = MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
  puts(class_of(code) == MPIX_ERR_PROC_FAILED ? "failed" : "unexpected");
  MPI_Group_free(&all);
  return MPI_Session_finalize(&session);
}

static void* finish_alone(void* unused) {
  await_death_of(1, WORLD);
  puts("alone");
  return unused;
}

/* The process must end with its last thread, although it has not finalized. */
static int last_thread(void) {
  pthread_t thread;
  int level = 0;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (born == 1) die();
  pthread_create(&thread, NULL, finish_alone, NULL);
  pthread_exit(NULL);
}

/* Each rank prints its id, and all wait for the last to be killed. */
static int watches(void) {
  start();
  MPI_Barrier(WORLD);
  printf("%d %d\n", born, getpid());
  if (born == size_of(WORLD) - 1) pause();
  await_death_of(size_of(WORLD) - 1, WORLD);
  puts("heard");
  return finish(WORLD);
}

/* The last rank dies when the others have long been waiting for it. */
static int late(void) {
  start();
  const int last = size_of(WORLD) - 1;
  MPI_Barrier(WORLD);
  if (born == last) usleep(1400000), die();
  if (is(2, "finalize")) return MPI_Finalize();
  await_death_of(last, WORLD);
  if (is(2, "stuck") && born < 2) MPI_Recv(NULL, 0, MPI_INT, 1 - born, 0, WORLD, MPI_STATUS_IGNORE);
  return is(2, "stuck") ? MPI_Finalize() : finish(WORLD);
}

static int spawn(MPI_Comm comm, int root, int count, char** arguments, MPI_Comm* children) {
  MPI_Info hints;
  MPI_Info_create(&hints);
  if (getenv("CHILDREN_ON")) MPI_Info_set(hints, "host", getenv("CHILDREN_ON"));
  const int code =
      MPI_Comm_spawn(words[0], arguments, count, hints, root, comm, children, MPI_ERRCODES_IGNORE);
  MPI_Info_free(&hints);
  return class_of(code);
}

static MPI_Comm merged(MPI_Comm inter, int is_child) {
  MPI_Comm all;
  CHECK(MPI_Intercomm_merge(inter, is_child, &all) == MPI_SUCCESS);
  int flag = 1;
  MPIX_Comm_agree(all, &flag);
  return all;
}

/* relay STEPS: in each step the oldest process spawns one more, and dies. The last prints a name
 * that the first has published. */
static int relay(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  start();
  if (parents == MPI_COMM_NULL && born == 0) MPI_Publish_name("baton", MPI_INFO_NULL, "wood");
  MPI_Comm comm = parents == MPI_COMM_NULL ? WORLD : survivors_of(merged(parents, 1));
  for (int steps = atoi(words[2]), rank = 0; steps != 0; --steps) {
    char left[16];
    MPI_Comm child;
    sprintf(left, "%d", steps - 1);
    CHECK(spawn(comm, 0, 1, (char*[]){"relay", left, NULL}, &child) == MPI_SUCCESS);
    comm = merged(child, 0);
    MPI_Comm_rank(comm, &rank);
    if (rank == 0) die();
    comm = survivors_of(comm);
  }
  MPI_Lookup_name("baton", MPI_INFO_NULL, port);
  printf("%d hold %s\n", size_of(comm), port);
  return MPI_Finalize();
}

static int all_say(int flag, MPI_Comm comm) {
  return MPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

/* Gives both groups in one communicator, or the null one in all survivors. */
static MPI_Comm try_to_merge(MPI_Comm own, MPI_Comm inter, int is_child) {
  MPI_Comm all = MPI_COMM_NULL;
  const int good = all_say(MPI_Intercomm_merge(inter, is_child, &all) == MPI_SUCCESS, own);
  return all_say(good, inter) && good ? all : MPI_COMM_NULL;
}

/* turmoil SEED ROUND MICROSECONDS: in each of four rounds the survivors spawn two more, while
 * processes of all jobs die at random moments. */
static int turmoil(void) {
  int round = atoi(words[3]);
  srand48(atoi(words[2]) * 1000 + round * 10 + born);
  if (lrand48() % 3 == 0) die_in(lrand48() % atol(words[4]));
  start();
  MPI_Comm comm = parents == MPI_COMM_NULL ? WORLD : try_to_merge(WORLD, parents, 1);
  if (comm == MPI_COMM_NULL) return MPI_Finalize();
  while (round++ < 4) {
    char next[16];
    MPI_Comm children, all;
    sprintf(next, "%d", round);
    comm = survivors_of(comm);
    const int outcome = spawn(comm, round % size_of(comm), 2,
                              (char*[]){"turmoil", words[2], next, words[4], NULL}, &children);
    CHECK(outcome == MPI_SUCCESS || outcome == MPIX_ERR_PROC_FAILED);
    if (!all_say(outcome == MPI_SUCCESS, comm)) {
      if (outcome == MPI_SUCCESS) MPIX_Comm_revoke(children), MPI_Comm_free(&children);
    } else if ((all = try_to_merge(comm, children, 0)) != MPI_COMM_NULL) {
      comm = all;
    }
  }
  return finish(comm);
}

/* family HOW WHEN: the last of two children ends so. The parents say what they meet with. */
static int family(void) {
  const int is_victim = getenv("MPIXX_PARENT_PORT") && born == 1;
  if (is_victim && is(3, "before")) end_as(words[2]);
  start();
  MPI_Comm others = parents;
  if (parents == MPI_COMM_NULL) {
    const int outcome = spawn(WORLD, 0, 2, words + 1, &others);
    if (outcome != MPI_SUCCESS) {
      puts(outcome == MPIX_ERR_PROC_FAILED ? "failed" : outcome == MPI_ERR_SPAWN ? "spawn" : "?");
      return MPI_Finalize();
    }
  }
  MPI_Comm all = merged(others, parents != MPI_COMM_NULL);
  if (is_victim) end_as(words[2]);
  if (parents != MPI_COMM_NULL && is(3, "fatally"))
    MPI_Comm_set_errhandler(all, MPI_ERRORS_ARE_FATAL);
  await_death_of(size_of(all) - 1, all);
  CHECK(MPI_Comm_disconnect(&others) == MPI_SUCCESS && others == MPI_COMM_NULL);
  return finish(all);
}

/* The parents die. Each child then prints the ids of its mpiexec and itself, and sleeps. */
static int lingers(void) {
  MPI_Comm children;
  start();
  if (parents == MPI_COMM_NULL) CHECK(spawn(WORLD, 0, 2, words + 1, &children) == MPI_SUCCESS);
  merged(parents == MPI_COMM_NULL ? children : parents, 0);
  if (parents == MPI_COMM_NULL) die();
  await_death_of(0, parents);
  printf("%d %d\n", getppid(), getpid());
  return pause();
}

/* Nobody connects, and a rank dies while the root waits. */
static int accepts_in_vain(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm client;
  start();
  if (born == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
  if (born == 1) die_in(200000);
  const int code = is(2, "accept") ? MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &client)
                                   : MPI_Comm_connect(port, MPI_INFO_NULL, 0, WORLD, &client);
  CHECK(class_of(code) == MPIX_ERR_PROC_FAILED);
  return finish(WORLD);
}

/* Prints a port, and then whether its client has failed. A client that has left has not. */
static int serves(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm client;
  MPI_Group failed;
  int count = 0;
  start();
  if (born == 0) MPI_Open_port(MPI_INFO_NULL, port), puts(port), fflush(stdout);
  CHECK(MPI_Comm_accept(port, MPI_INFO_NULL, 0, WORLD, &client) == MPI_SUCCESS);
  MPI_Barrier(WORLD);
  if (born == 0) MPI_Send(NULL, 0, MPI_INT, 0, 0, client);
  is(2, "kill") ? await_death_of(0, client) : (void)usleep(500000);
  MPIX_Comm_get_failed(client, &failed);
  MPI_Group_size(failed, &count);
  printf("%d failed\n", count);
  return MPI_Finalize();
}

/* calls HOW PORT */
static int calls(void) {
  MPI_Comm server;
  start();
  CHECK(MPI_Comm_connect(words[3], MPI_INFO_NULL, 0, WORLD, &server) == MPI_SUCCESS);
  MPI_Recv(NULL, 0, MPI_INT, 0, 0, server, MPI_STATUS_IGNORE);
  if (is(2, "kill")) die();
  return MPI_Finalize();
}

/* Prints the initial error handler's name, and then makes a mistake before and after MPI_Finalize.
 */
static int mistakes(void) {
  char name[32] = "";
  int length = sizeof name, found = 0;
  MPI_Init(NULL, NULL);
  MPI_Info_get_string(MPI_INFO_ENV, "mpi_initial_errhandler", &length, name, &found);
  puts(name);
  CHECK(class_of(MPI_Send(NULL, 0, MPI_INT, 99, 0, WORLD)) == MPI_ERR_RANK);
  MPI_Finalize();
  return MPI_Barrier(WORLD) == MPI_SUCCESS;
}

/* Every rank prints its id. All count each other until fewer are left than there were. */
static int counts(void) {
  MPI_Comm comm = WORLD;
  start();
  printf("%d %d\n", born, getpid());
  while (size_of(comm) == size_of(WORLD)) {
    if (comm != WORLD) MPI_Comm_free(&comm);
    usleep(20000);
    comm = survivors_of(WORLD);
  }
  while (size_of(comm) > atoi(words[2])) comm = survivors_of(comm);
  return finish(comm);
}

int main(int count, char** arguments) {
#define SCENE(name) \
  if (count > 1 && is(1, #name)) return name();
  words = arguments;
  born = getenv("PMI_RANK") ? atoi(getenv("PMI_RANK")) : 0;
  SCENE(ends) SCENE(timed) SCENE(fatal) SCENE(in_session) SCENE(last_thread) SCENE(watches);
  SCENE(late) SCENE(relay) SCENE(family) SCENE(lingers) SCENE(accepts_in_vain) SCENE(serves);
  SCENE(calls) SCENE(mistakes) SCENE(counts) SCENE(turmoil);
  return 2;
}
