/* What each kind of call does after a failure or a revocation. The argument names a scene, for four
 * ranks. Each survivor prints "right" at the end. */
#include <mpi.h>

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))
#define FAILS(call) EXPECT(class_of(call) == MPIX_ERR_PROC_FAILED)
#define IS_REVOKED(call) EXPECT(class_of(call) == MPIX_ERR_REVOKED)
#define WORKS(call) EXPECT((call) == MPI_SUCCESS)

enum { large = 1 << 20, victim = 3 };

static MPI_Comm comm;
static int rank;
static char data[large];

static void give_up(const char* what, int line) {
  (void)fprintf(stderr, "rank %d: line %d: %s\n", rank, line, what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static int class_of(int code) {
  int error_class = MPI_SUCCESS;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static int count_failed(MPI_Comm members) {
  MPI_Group failed = MPI_GROUP_NULL;
  int count = 0;
  MPIX_Comm_get_failed(members, &failed);
  MPI_Group_size(failed, &count);
  MPI_Group_free(&failed);
  return count;
}

static void meet(void) {
  int flag = 1;
  MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
}

static void kill_victim(void) {
  meet();
  if (rank == victim) (void)raise(SIGKILL);
  while (count_failed(MPI_COMM_WORLD) == 0) usleep(100);
}

static void pending_transfers_fail(void) {
  MPI_Request requests[3];
  MPI_Comm freed = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &freed);
  MPI_Isend(data, large, MPI_CHAR, victim, 0, comm, &requests[0]);
  MPI_Irecv(NULL, 0, MPI_CHAR, victim, 1, comm, &requests[1]);
  MPI_Irecv(NULL, 0, MPI_CHAR, victim, 1, freed, &requests[2]);
  MPI_Comm_free(&freed);
  kill_victim();
  for (int each = 0; each < 3; ++each) FAILS(MPI_Wait(&requests[each], MPI_STATUS_IGNORE));
  FAILS(MPI_Send(data, 1, MPI_CHAR, victim, 0, comm));
  FAILS(MPI_Probe(victim, 0, comm, MPI_STATUS_IGNORE));
  WORKS(MPI_Isend(data, 1, MPI_CHAR, victim, 0, comm, &requests[0]));
  FAILS(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
  int got = -1;
  WORKS(MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % 3, 2, &got, 1, MPI_INT, (rank + 2) % 3, 2,
                     comm, MPI_STATUS_IGNORE));
  EXPECT(got == (rank + 2) % 3);
}

/* The third message is whole, but must not pass for the second. */
static void last_messages_stay_in_order(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  int got = 0;
  if (rank == victim) {
    MPI_Send(&(int){1}, 1, MPI_INT, 0, 0, comm);
    MPI_Isend(data, large, MPI_CHAR, 0, 0, comm, &request);
    MPI_Send(&(int){3}, 1, MPI_INT, 0, 0, comm);
  }
  kill_victim();
  if (rank != 0) return;
  WORKS(MPI_Recv(&got, 1, MPI_INT, victim, 0, comm, MPI_STATUS_IGNORE));
  EXPECT(got == 1);
  FAILS(MPI_Recv(data, large, MPI_CHAR, victim, 0, comm, MPI_STATUS_IGNORE));
  FAILS(MPI_Recv(data, large, MPI_CHAR, victim, 0, comm, MPI_STATUS_IGNORE));
}

static void stalled_wildcard_keeps_its_turn(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  int got[2] = {0, 0};
  if (rank == 0) MPI_Irecv(&got[0], 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &request);
  kill_victim();
  if (rank == 0)
    EXPECT(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPIX_ERR_PROC_FAILED_PENDING);
  FAILS(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 9, comm, MPI_STATUS_IGNORE));
  meet();
  for (int each = 1; rank == 1 && each <= 2; ++each) MPI_Send(&each, 1, MPI_INT, 0, 0, comm);
  if (rank != 0) return;
  WORKS(MPI_Recv(&got[1], 1, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE));
  WORKS(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT(got[0] == 1 && got[1] == 2);
}

static void agreement_needs_every_acknowledgement(void) {
  int flag = ~(1 << rank);
  int acknowledged = 0;
  kill_victim();
  if (rank != 1) MPIX_Comm_ack_failed(comm, 1, &acknowledged);
  FAILS(MPIX_Comm_agree(comm, &flag));
  EXPECT(flag == ~7);
  MPIX_Comm_ack_failed(comm, 5, &acknowledged);
  EXPECT(acknowledged == 1);
  WORKS(MPIX_Comm_agree(comm, &flag));
  FAILS(MPI_Barrier(comm));
}

static void other_groups_go_on(void) {
  MPI_Comm pair = MPI_COMM_NULL, survivors = MPI_COMM_NULL;
  MPI_Group all = MPI_GROUP_NULL, three = MPI_GROUP_NULL;
  MPI_Comm_split(comm, rank / 2, rank, &pair);
  kill_victim();
  EXPECT(class_of(MPI_Barrier(pair)) == (rank < 2 ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED));
  MPI_Comm_group(comm, &all);
  MPI_Group_excl(all, 1, (int[]){victim}, &three);
  WORKS(MPI_Comm_create_group(comm, three, 0, &survivors));
  WORKS(MPI_Barrier(survivors));
}

/* The victim is the leader of its group. */
static void intercommunicator_shrinks(void) {
  MPI_Comm half = MPI_COMM_NULL, both = MPI_COMM_NULL, rest = MPI_COMM_NULL;
  int flag = ~(1 << rank), sum = 0, others = 0;
  MPI_Comm_split(comm, rank < 2, -rank, &half);
  MPI_Intercomm_create(half, 0, comm, rank < 2 ? 3 : 1, 0, &both);
  kill_victim();
  FAILS(MPIX_Comm_agree(both, &flag));
  EXPECT(flag == (rank < 2 ? ~4 : ~3));
  if (rank == 0) MPIX_Comm_revoke(both);
  IS_REVOKED(MPI_Recv(NULL, 0, MPI_INT, rank < 2 ? 1 : 0, 0, both, MPI_STATUS_IGNORE));
  WORKS(MPIX_Comm_shrink(both, &rest));
  MPI_Comm_remote_size(rest, &others);
  WORKS(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, rest));
  EXPECT(rank < 2 ? others == 1 && sum == 2 : others == 2 && sum == 1);
  FAILS(MPI_Intercomm_create(half, 0, comm, rank < 2 ? 3 : 1, 0, &both));
}

/* The leaders live, so only one of them can know. */
static void leader_tells_of_its_group(void) {
  MPI_Comm half = MPI_COMM_NULL, both = MPI_COMM_NULL;
  MPI_Comm_split(comm, rank / 2, rank, &half);
  kill_victim();
  FAILS(MPI_Intercomm_create(half, 0, comm, rank < 2 ? 2 : 0, 0, &both));
}

/* Rank 0 does not call, and the others do not wait for the victim itself. */
static void collective_ends_without_revocation(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 1) MPI_Ibcast(data, 1, MPI_CHAR, 0, comm, &request);
  kill_victim();
  if (rank == 1) FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

/* Rank 0 refuses the first attempt, and so has the others' records of it left over. */
static void group_is_made_again_with_its_tag(void) {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Group all = MPI_GROUP_NULL, three = MPI_GROUP_NULL;
  int sum = 0;
  MPI_Comm_group(comm, &all);
  meet();
  if (rank == victim) usleep(50000), (void)raise(SIGKILL);
  while (rank == 0 && count_failed(comm) == 0) usleep(100);
  FAILS(MPI_Comm_create_group(comm, all, 7, &made));
  MPI_Group_excl(all, 1, (int[]){victim}, &three);
  WORKS(MPI_Comm_create_group(comm, three, 7, &made));
  WORKS(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, made));
  EXPECT(sum == 3);
}

/* On two hosts, the ranks of the first wait only for their leader. */
static void barrier_needs_every_rank(void) {
  WORKS(MPI_Barrier(comm));
  meet();
  if (rank == victim) usleep(50000), (void)raise(SIGKILL);
  FAILS(MPI_Barrier(comm));
}

static void* receive_until_revoked(void* own) {
  IS_REVOKED(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, *(MPI_Comm*)own, MPI_STATUS_IGNORE));
  return NULL;
}

/* Nobody dies in this scene or a later one. */
static void revocation_ends_everything(void) {
  MPI_Request requests[4];
  pthread_t waiter = {0};
  int flag = 1;
  pthread_create(&waiter, NULL, receive_until_revoked, &comm);
  MPI_Issend(data, 8, MPI_CHAR, (rank + 1) % 4, 1, comm, &requests[0]);
  MPI_Isend(data, large, MPI_CHAR, (rank + 1) % 4, 2, comm, &requests[1]);
  MPI_Send_init(data, 1, MPI_CHAR, (rank + 1) % 4, 3, comm, &requests[2]);
  if (rank != 0) MPI_Ibarrier(comm, &requests[3]);
  meet();
  if (rank == 0) MPIX_Comm_revoke(comm);
  pthread_join(waiter, NULL);
  MPI_Start(&requests[2]);
  for (int each = 0; each < (rank == 0 ? 3 : 4); ++each) {
    IS_REVOKED(MPI_Wait(&requests[each], MPI_STATUS_IGNORE));
  }
  MPI_Request_free(&requests[2]);
  IS_REVOKED(MPI_Send(data, 1, MPI_CHAR, rank, 0, comm));
  IS_REVOKED(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &flag, MPI_STATUS_IGNORE));
  WORKS(MPIX_Comm_agree(comm, &flag));
  WORKS(MPI_Barrier(MPI_COMM_WORLD));
}

static void revocation_ends_half_done_transfers(void) {
  MPI_Request requests[2];
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status statuses[2];
  int flag = 0, code = MPI_SUCCESS;
  MPI_Psend_init(data, 2, 1, MPI_CHAR, (rank + 1) % 4, 0, comm, MPI_INFO_NULL, &requests[0]);
  MPI_Start(&requests[0]);
  MPI_Pready(0, requests[0]);
  MPI_Irecv(NULL, 0, MPI_INT, rank, 0, MPI_COMM_WORLD, &requests[1]);
  if (rank == 0) IS_REVOKED(MPI_Send(data, large, MPI_CHAR, 1, 1, comm));
  if (rank == 1) WORKS(MPI_Mprobe(0, 1, comm, &message, MPI_STATUS_IGNORE));
  if (rank == 1) MPIX_Comm_revoke(comm);
  meet();
  if (rank == 1) IS_REVOKED(MPI_Mrecv(data, large, MPI_CHAR, &message, MPI_STATUS_IGNORE));
  while (code == MPI_SUCCESS) code = MPI_Testall(2, requests, &flag, statuses);
  IS_REVOKED(statuses[0].MPI_ERROR);
  EXPECT(code == MPI_ERR_IN_STATUS && statuses[1].MPI_ERROR == MPI_ERR_PENDING);
  MPI_Request_free(&requests[0]);
  MPI_Cancel(&requests[1]);
  WORKS(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
}

/* The ranks hear of the revocation at different calls. */
static void refused_collectives_are_no_finding(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPIX_Comm_revoke(comm);
  IS_REVOKED(MPI_Barrier(comm));
  MPI_Ibcast(data, 1, MPI_CHAR, 0, comm, &request);
  IS_REVOKED(MPI_Wait(&request, MPI_STATUS_IGNORE));
  meet();
}

/* Rank 1 sleeps through the revocation, while rank 0 gives its shared buffers to other
 * communicators. It learns from a file that rank 0 has finished, since any call would poll. */
static void late_collective_reads_no_other_communicator(void) {
  static MPI_Comm copies[1100];
  MPI_Comm first = MPI_COMM_NULL, second = MPI_COMM_NULL;
  int sum = 0, name = getpid();
  char path[4096];
  MPI_Comm_split(comm, rank / 2, 0, &first);
  MPI_Comm_split(comm, rank % 2, 0, &second);
  MPI_Bcast(&name, 1, MPI_INT, 0, comm);
  (void)snprintf(path, sizeof path, "%s/done.%d", getenv("TEST_TMPDIR"), name);
  WORKS(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, first));
  if (rank == 1) {
    while (access(path, F_OK) != 0) usleep(1000);
    IS_REVOKED(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, first));
  }
  if (rank % 2 != 0) return;
  usleep(50000);
  if (rank == 0) MPIX_Comm_revoke(first);
  MPI_Comm_free(&first);
  for (int each = 0; each < 1100; ++each) {
    MPI_Comm_dup(second, &copies[each]);
    for (int call = 0; call < 2; ++call)
      MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, copies[each]);
  }
  if (rank == 0) EXPECT(fclose(fopen(path, "w")) == 0);
}

/* Were a revoked communicator's messages or buffers kept, these would run out. */
static void revocations_leave_nothing(void) {
  for (int round = 0; round < 1500; ++round) {
    MPI_Comm rest = MPI_COMM_NULL;
    int sum = 0;
    MPI_Send(data, 30000, MPI_CHAR, (rank + 1) % 4, 0, comm);
    if (rank == round % 4) MPIX_Comm_revoke(comm);
    IS_REVOKED(MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, comm));
    WORKS(MPIX_Comm_shrink(comm, &rest));
    MPI_Comm_free(&comm);
    comm = rest;
  }
  int sum = 0;
  WORKS(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm));
  EXPECT(sum == 6);
}

static void whole_message_outlasts_one_of_another_communicator(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  int got = 0;
  if (rank == victim) {
    MPI_Isend(data, large, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&(int){7}, 1, MPI_INT, 0, 0, comm);
  }
  if (rank == 0) WORKS(MPI_Probe(victim, 0, comm, MPI_STATUS_IGNORE));
  kill_victim();
  if (rank != 0) return;
  WORKS(MPI_Recv(&got, 1, MPI_INT, victim, 0, comm, MPI_STATUS_IGNORE));
  EXPECT(got == 7);
}

static void failed_duplicate_can_only_be_freed(void) {
  MPI_Comm unmade = MPI_COMM_NULL;
  MPI_Comm rest = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  int flag = 1;
  kill_victim();
  WORKS(MPI_Comm_idup(comm, &unmade, &request));
  FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE));
  EXPECT(class_of(MPI_Send(data, 1, MPI_CHAR, (rank + 1) % 3, 0, unmade)) == MPI_ERR_COMM);
  EXPECT(class_of(MPI_Recv(data, 1, MPI_CHAR, victim, 0, unmade, MPI_STATUS_IGNORE)) ==
         MPI_ERR_COMM);
  EXPECT(class_of(MPI_Barrier(unmade)) == MPI_ERR_COMM);
  EXPECT(class_of(MPI_Psend_init(data, 1, 1, MPI_CHAR, 0, 0, unmade, MPI_INFO_NULL, &request)) ==
         MPI_ERR_COMM);
  EXPECT(class_of(MPI_Precv_init(data, 1, 1, MPI_CHAR, 0, 0, unmade, MPI_INFO_NULL, &request)) ==
         MPI_ERR_COMM);
  WORKS(MPIX_Comm_revoke(unmade));
  EXPECT(class_of(MPIX_Comm_agree(unmade, &flag)) == MPI_ERR_COMM);
  EXPECT(class_of(MPIX_Comm_shrink(unmade, &rest)) == MPI_ERR_COMM);
  WORKS(rank == 0 ? MPI_Comm_disconnect(&unmade) : MPI_Comm_free(&unmade));
}

static void freed_wildcard_does_not_hold_up_a_disconnect(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(data, 1, MPI_CHAR, MPI_ANY_SOURCE, 0, comm, &request);
  MPI_Request_free(&request);
  kill_victim();
  WORKS(MPI_Comm_disconnect(&comm));
}

static void late_partition_hears_of_the_failure(void) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Psend_init(data, 2, 1, MPI_CHAR, victim, 0, comm, MPI_INFO_NULL, &request);
  MPI_Start(&request);
  kill_victim();
  FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE));
  FAILS(MPI_Pready(1, request));
  WORKS(MPI_Request_free(&request));
}

static void* revoke_later(void* microseconds) {
  usleep(*(int*)microseconds);
  MPIX_Comm_revoke(comm);
  return NULL;
}

/* In some rounds the revocation lets only some ranks make the window's own communicator. */
static void revoked_window_constructors_leave_nothing(void) {
  enum { rounds = 4000, most_growth = 256 << 10 };
  size_t in_use = 0;
  for (int round = 0; round < rounds; ++round) {
    MPI_Comm rest = MPI_COMM_NULL;
    MPI_Win window = MPI_WIN_NULL;
    pthread_t revoker = 0;
    int delay = round % 50 * 5;
    if (rank == round % 4) pthread_create(&revoker, NULL, revoke_later, &delay);
    while (MPI_Win_create(data, 1, 1, MPI_INFO_NULL, comm, &window) == MPI_SUCCESS) {
      MPI_Win_free(&window);
    }
    if (rank == round % 4) pthread_join(revoker, NULL);
    WORKS(MPIX_Comm_shrink(comm, &rest));
    MPI_Comm_free(&comm);
    comm = rest;
    if (round == rounds / 4) in_use = mallinfo2().uordblks;
  }
  EXPECT(mallinfo2().uordblks < in_use + most_growth);
}

#define SCENE(name) {#name, name}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } scenes[] = {SCENE(pending_transfers_fail),
                SCENE(last_messages_stay_in_order),
                SCENE(stalled_wildcard_keeps_its_turn),
                SCENE(agreement_needs_every_acknowledgement),
                SCENE(other_groups_go_on),
                SCENE(intercommunicator_shrinks),
                SCENE(leader_tells_of_its_group),
                SCENE(collective_ends_without_revocation),
                SCENE(group_is_made_again_with_its_tag),
                SCENE(barrier_needs_every_rank),
                SCENE(whole_message_outlasts_one_of_another_communicator),
                SCENE(failed_duplicate_can_only_be_freed),
                SCENE(freed_wildcard_does_not_hold_up_a_disconnect),
                SCENE(late_partition_hears_of_the_failure),
                SCENE(revoked_window_constructors_leave_nothing),
                SCENE(revocation_ends_everything),
                SCENE(revocation_ends_half_done_transfers),
                SCENE(refused_collectives_are_no_finding),
                SCENE(late_collective_reads_no_other_communicator),
                SCENE(revocations_leave_nothing)};
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (size_t each = 0; each < sizeof scenes / sizeof *scenes; ++each) {
    if (argc < 2 || strcmp(argv[1], scenes[each].name) != 0) continue;
    scenes[each].run();
    puts("right");
  }
  MPI_Finalize();
  return 0;
}
