/* Sessions open and close locally, in any order with MPI_Init and MPI_Finalize. The first argument
   names a scene. Ranks that must not rely on MPI for it wait for each other through files. */
#include <fcntl.h>
#include <pthread.h>

#include "test/debug/scene.h"

static void say(const char* news) { close(open(news, O_CREAT | O_WRONLY, 0600)); }

static void await(const char* news) {
  while (access(news, F_OK) != 0) usleep(1000);
}

static MPI_Session open_session(void) {
  MPI_Session session;
  MPI_Group all;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_rank(all, &rank);
  MPI_Group_size(all, &size);
  MPI_Group_free(&all);
  return session;
}

/* Makes a communicator of the ranks from `first` to `last`. */
static MPI_Comm create(MPI_Session session, int first, int last) {
  MPI_Group all, some;
  MPI_Comm comm;
  MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
  MPI_Group_range_incl(all, 1, (int[][3]){{first, last, 1}}, &some);
  MPI_Comm_create_from_group(some, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&all);
  MPI_Group_free(&some);
  return comm;
}

static void check_sum(MPI_Comm comm, int first, int last) {
  int sum;
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
  REQUIRE(sum == (first + last) * (last - first + 1) / 2);
}

static void work_among(int first, int last) {
  MPI_Session session = open_session();
  MPI_Comm comm = create(session, first, last);
  check_sum(comm, first, last);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
}

static void work_in_world(void) {
  MPI_Init(NULL, NULL);
  check_sum(WORLD, 0, size - 1);
  MPI_Finalize();
}

/* Rank 0 sends more than a socket holds and is gone at once, before rank 1 has received any. */
static void send_and_vanish(void) {
  enum { messages = 400, length = 10000 };
  static int data[length];
  MPI_Session session = open_session();
  MPI_Comm comm = create(session, 0, 1);
  /* A network takes them all while the receiver is away. A ring has room for a few. */
  const int first_late = getenv("MPIXX_TRANSPORT") != NULL ? 0 : messages - 2;
  for (int i = 0; i < messages; ++i) {
    if (rank == 1 && i == first_late) await("closed");
    data[length - 1] = rank == 0 ? i : -1;
    if (rank == 0) MPI_Send(data, length, MPI_INT, 1, 0, comm);
    if (rank == 1) MPI_Recv(data, length, MPI_INT, 0, 0, comm, IGNORE);
    REQUIRE(data[length - 1] == i);
  }
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  say("closed");
  _exit(0);
}

static void* work_when_finalizing(void* unused) {
  await("finalizing");
  usleep(100000);
  work_among(0, size - 1);
  return unused;
}

/* A large nonblocking message starts the helper thread, and a late rank makes the others sleep. */
static void start_library_threads(MPI_Comm comm) {
  static char out[1 << 20], in[1 << 20];
  MPI_Request requests[2];
  if (rank == 0) usleep(50000);
  MPI_Irecv(in, sizeof in, MPI_CHAR, (rank + size - 1) % size, 0, comm, &requests[0]);
  MPI_Isend(out, sizeof out, MPI_CHAR, (rank + 1) % size, 0, comm, &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void finalize(void) { MPI_Finalize(); }

static void endings(const char* program) {
  SCENE(session_while_finalizing) {
    int provided;
    pthread_t second;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    const int is_first = rank == 0;
    if (is_first) pthread_create(&second, NULL, work_when_finalizing, NULL), say("finalizing");
    if (!is_first) work_among(0, size - 1);
    MPI_Finalize();
    if (is_first) pthread_join(second, NULL);
  }
  SCENE(main_thread_exits_after_finalize) {
    MPI_Init(NULL, NULL);
    start_library_threads(WORLD);
    MPI_Finalize();
    pthread_exit(NULL);
  }
  SCENE(main_thread_exits_after_a_session) {
    MPI_Session session = open_session();
    MPI_Comm comm = create(session, 0, size - 1);
    start_library_threads(comm);
    MPI_Comm_disconnect(&comm);
    MPI_Session_finalize(&session);
    pthread_exit(NULL);
  }
  SCENE(main_thread_exits_before_finalize) {
    atexit(finalize);
    MPI_Init(NULL, NULL);
    start_library_threads(WORLD);
    pthread_exit(NULL);
  }
  /* Rank 1 must still take part in the others' MPI_Finalize, from its exit handler. */
  SCENE(main_thread_exits_beside_a_world) {
    if (rank != 1) MPI_Init(NULL, NULL), MPI_Finalize();
    if (rank == 1) work_among(1, 1), pthread_exit(NULL);
  }
  /* These two leave files, which the test reads. */
  SCENE(descriptors_are_reused) {
    work_in_world();
    for (int number = 3; number < 100; ++number) close(number);
    for (int i = 0; i < 12 && rank == 0; ++i) fputs("x", fopen("result", "a"));
  }
  SCENE(finalize_in_an_exit_handler) {
    MPI_Comm other;
    char* arguments[] = {"finalize_in_an_exit_handler", NULL};
    atexit(finalize);
    MPI_Init(NULL, NULL);
    MPI_Comm_get_parent(&other);
    const int is_child = other != MPI_COMM_NULL;
    if (!is_child)
      MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Comm_disconnect(&other);
    if (is_child) usleep(500000), fputs("child", fopen("result", "w"));
  }
}

static void play(void) {
  SCENE(after_finalize) {
    work_in_world();
    work_among(0, size - 1);
    work_among(0, size - 1);
  }
  SCENE(before_init_on_one_rank) {
    if (rank == 1) work_among(1, 1), say("closed");
    await("closed");
    work_in_world();
  }
  SCENE(across_finalize_on_some_ranks) {
    MPI_Session session = rank != 0 ? open_session() : MPI_SESSION_NULL;
    work_in_world();
    if (rank == 0) say("finalized"), _exit(0);
    await("finalized");
    MPI_Comm comm = create(session, 1, size - 1);
    check_sum(comm, 1, size - 1);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
  }
  SCENE(one_rank_alone) if (rank == 1) work_among(1, 1);
  SCENE(one_rank_leaves_early) {
    if (rank != 0) await("closed"), usleep(200000);
    work_among(rank, rank);
    if (rank == 0) say("closed");
  }
  SCENE(one_after_another) {
    if (rank != 0) await(rank == 1 ? "0" : "1");
    work_among(rank, rank);
    say(rank == 0 ? "0" : "1");
    work_among(0, size - 1);
  }
  SCENE(partner_comes_late) {
    if (rank == 2) usleep(300000);
    if (rank != 0) work_among(1, 2);
  }
  SCENE(send_and_vanish) if (rank < 2) send_and_vanish();
  SCENE(many_in_turn) for (int i = 0; i < 200; ++i) work_among(0, size - 1);
  SCENE(cancel_at_a_rank_that_exits) {
    int cancelled = 1;
    MPI_Session session = open_session();
    MPI_Comm comm = create(session, 0, size - 1);
    if (rank == 0) {
      MPI_Request request;
      MPI_Status status;
      await("closed");
      usleep(100000);
      MPI_Issend(&rank, 1, MPI_INT, 1, 0, comm, &request);
      MPI_Cancel(&request);
      MPI_Wait(&request, &status);
      MPI_Test_cancelled(&status, &cancelled);
    }
    REQUIRE(cancelled);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    if (rank == 1) say("closed");
  }
  /* These two are erroneous. */
  SCENE(partner_never_comes) if (rank != 0) work_among(0, size - 1);
  SCENE(partner_is_done) {
    MPI_Session session = open_session();
    MPI_Comm comm = create(session, 0, size - 1);
    if (rank == 0) MPI_Ssend(&rank, 1, MPI_INT, 1, 0, comm);
    MPI_Session_finalize(&session);
  }
}

int main(int argc, char** argv) {
  REQUIRE(argc > 1);
  wanted_scene = argv[1];
  rank = atoi(getenv("PMI_RANK"));
  size = atoi(getenv("PMI_SIZE"));
  play();
  endings(argv[0]);
  REQUIRE(scene_found);
}
