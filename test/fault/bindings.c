/* The scenes of api_test.py, for four ranks and any ABI. In most, rank 3 dies. */
#include <signal.h>

#include "test/debug/scene.h"

enum { victim = 3, go = 99 };

static int class_of(int code) {
  int error_class = -1;
  MPI_Error_class(code, &error_class);
  return error_class;
}

static int size_and_free(MPI_Group* group) {
  int members = -1;
  MPI_Group_size(*group, &members);
  MPI_Group_free(group);
  return members;
}

static int count_failed(MPI_Comm comm) {
  MPI_Group failed;
  REQUIRE(MPIX_Comm_get_failed(comm, &failed) == MPI_SUCCESS);
  return size_and_free(&failed);
}

/* The victim dies once every other rank has come here. */
static void kill_victim(void) {
  if (rank != victim) {
    MPI_Send(NULL, 0, MPI_INT, victim, go, WORLD);
    return;
  }
  for (int other = 0; other < victim; ++other) MPI_Recv(NULL, 0, MPI_INT, other, go, WORLD, IGNORE);
  raise(SIGKILL);
}

static void lose_victim(void) {
  kill_victim();
  while (count_failed(WORLD) == 0) usleep(1000);
}

static int handled;
static void count_error(MPI_Comm* comm, int* code, ...) {
  (void)comm;
  handled = *code;
}

static void check_classes(void) {
  const int classes[] = {MPIX_ERR_PROC_FAILED, MPIX_ERR_PROC_FAILED_PENDING, MPIX_ERR_REVOKED};
  const char* words[] = {"has failed", "still pending", "revoked"};
  int own_class = 0;
  MPI_Add_error_class(&own_class);
  REQUIRE(own_class > MPI_ERR_LASTCODE);
  for (int each = 0; each < 3; ++each) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    int own_code = 0;
    REQUIRE(class_of(classes[each]) == classes[each] && classes[each] < MPI_ERR_LASTCODE);
    REQUIRE(MPI_Error_string(classes[each], text, &length) == MPI_SUCCESS);
    REQUIRE(strstr(text, words[each]) != NULL);
    REQUIRE(MPI_Add_error_code(classes[each], &own_code) == MPI_SUCCESS);
    REQUIRE(own_code > own_class && class_of(own_code) == classes[each]);
  }
  REQUIRE(MPI_ERR_REVOKED == MPIX_ERR_REVOKED && MPI_FT == MPIX_FT);
}

static void check_without_deaths(void) {
  int* survives = NULL;
  int found = 0;
  int flag = ~(1 << rank);
  MPI_Comm same;
  MPI_Comm_get_attr(WORLD, MPIX_FT, &survives, &found);
  REQUIRE(found && *survives == 0);
  REQUIRE(class_of(MPI_Comm_set_attr(WORLD, MPIX_FT, NULL)) == MPI_ERR_KEYVAL);
  REQUIRE(class_of(MPIX_Comm_ack_failed(WORLD, -1, &found)) == MPI_ERR_ARG);
  REQUIRE(class_of(MPIX_Comm_agree(WORLD, NULL)) == MPI_ERR_ARG);
  REQUIRE(class_of(MPIX_Comm_revoke(MPI_COMM_NULL)) == MPI_ERR_COMM);
  REQUIRE(MPIX_Comm_agree(WORLD, &flag) == MPI_SUCCESS && flag == ~15);
  REQUIRE(MPIX_Comm_shrink(WORLD, &same) == MPI_SUCCESS);
  MPI_Comm_compare(WORLD, same, &found);
  REQUIRE(found == MPI_CONGRUENT);

  /* A revocation must end this wait, although it hits only the second request. */
  MPI_Request both[2];
  MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &both[0]);
  MPI_Irecv(NULL, 0, MPI_INT, rank, 0, same, &both[1]);
  if (rank == 1) REQUIRE(MPIX_Comm_revoke(same) == MPI_SUCCESS);
  REQUIRE(MPI_Waitall(2, both, MPI_STATUSES_IGNORE) == MPIX_ERR_REVOKED);
  REQUIRE(both[0] != MPI_REQUEST_NULL && both[1] == MPI_REQUEST_NULL);
  MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
  REQUIRE(MPI_Waitall(2, both, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
  REQUIRE(MPIX_Comm_is_revoked(same, &found) == MPI_SUCCESS && found);
  REQUIRE(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, same) == MPIX_ERR_REVOKED);
  REQUIRE(MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, same, IGNORE) == MPIX_ERR_REVOKED);
  REQUIRE(MPI_Probe(MPI_PROC_NULL, 0, same, IGNORE) == MPIX_ERR_REVOKED);
  REQUIRE(MPI_Sendrecv_replace(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, same,
                               IGNORE) == MPIX_ERR_REVOKED);
  REQUIRE(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD) == MPI_SUCCESS);
  REQUIRE(MPIX_Comm_is_revoked(WORLD, &found) == MPI_SUCCESS && !found);
  REQUIRE(MPI_Comm_free(&same) == MPI_SUCCESS && same == MPI_COMM_NULL);
}

static void check_acknowledgement(void) {
  MPI_Group failed;
  MPI_Group everyone;
  MPI_Request request;
  const int first = 0;
  int number = -1;
  int flag = ~(1 << rank);
  lose_victim();
  MPIX_Comm_get_failed(WORLD, &failed);
  MPI_Comm_group(WORLD, &everyone);
  MPI_Group_translate_ranks(failed, 1, &first, everyone, &number);
  REQUIRE(number == victim);
  REQUIRE(MPIX_Comm_failure_get_acked(WORLD, &failed) == MPI_SUCCESS && failed == MPI_GROUP_EMPTY);
  REQUIRE(MPIX_Comm_ack_failed(WORLD, 0, &number) == MPI_SUCCESS && number == 0);
  REQUIRE(MPIX_Comm_agree(WORLD, &flag) == MPIX_ERR_PROC_FAILED && flag == ~7);

  if (rank == 0) REQUIRE(MPIX_Comm_ack_failed(WORLD, size, &number) == MPI_SUCCESS && number == 1);
  flag = ~(2 << rank);
  REQUIRE(MPIX_Comm_iagree(WORLD, &flag, &request) == MPI_SUCCESS);
  REQUIRE(MPI_Wait(&request, IGNORE) == MPIX_ERR_PROC_FAILED && flag == ~14);
  REQUIRE(request == MPI_REQUEST_NULL);

  REQUIRE(MPIX_Comm_failure_ack(WORLD) == MPI_SUCCESS);
  REQUIRE(MPIX_Comm_failure_get_acked(WORLD, &failed) == MPI_SUCCESS &&
          size_and_free(&failed) == 1);
  REQUIRE(MPIX_Comm_agree(WORLD, &flag) == MPI_SUCCESS && flag == ~14);
}

static void check_shrinking(void) {
  MPI_Errhandler handler;
  MPI_Comm made[2] = {WORLD, WORLD};
  MPI_Request request;
  int key = 0;
  int* value = NULL;
  int number = 0;
  MPI_Comm_get_attr(WORLD, MPIX_FT, &value, &number);
  REQUIRE(number && *value == 1);
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
  MPI_Comm_set_attr(WORLD, key, &key);
  lose_victim();
  REQUIRE(MPI_Comm_dup(WORLD, &made[0]) == MPIX_ERR_PROC_FAILED && made[0] == MPI_COMM_NULL);
  REQUIRE(MPI_Comm_split(WORLD, 0, 0, &made[1]) == MPIX_ERR_PROC_FAILED);
  REQUIRE(made[1] == MPI_COMM_NULL && handled == MPIX_ERR_PROC_FAILED);
  char text[MPI_MAX_ERROR_STRING];
  MPI_Error_string(handled, text, &number);
  REQUIRE(strstr(text, "MPI_Comm_split: rank 3 has failed") != NULL);

  REQUIRE(MPIX_Comm_shrink(WORLD, &made[0]) == MPI_SUCCESS);
  MPIX_Comm_revoke(WORLD);
  REQUIRE(MPIX_Comm_ishrink(WORLD, &made[1], &request) == MPI_SUCCESS);
  REQUIRE(MPI_Wait(&request, IGNORE) == MPI_SUCCESS);
  for (int each = 0; each < 2; ++each) {
    REQUIRE(MPI_Allreduce(&rank, &number, 1, MPI_INT, MPI_SUM, made[each]) == MPI_SUCCESS);
    REQUIRE(number == 3 && count_failed(made[each]) == 0);
    MPI_Comm_get_attr(made[each], key, &value, &number);
    REQUIRE(!number);
    handled = 0;
    MPI_Send(NULL, 0, MPI_INT, victim, 0, made[each]);
    REQUIRE(class_of(handled) == MPI_ERR_RANK);
    REQUIRE(MPI_Comm_free(&made[each]) == MPI_SUCCESS);
  }
}

/* The first request waits for this rank itself, and the second for any. */
static void check_stall(MPI_Request requests[2]) {
  const int stalled = MPIX_ERR_PROC_FAILED_PENDING;
  const MPI_Request before[2] = {requests[0], requests[1]};
  MPI_Status statuses[2];
  int indices[2];
  int index = -1;
  int flag = -1;
#define IN_STATUS(call, place)                                          \
  REQUIRE((statuses[place].MPI_ERROR = 0, call) == MPI_ERR_IN_STATUS && \
          statuses[place].MPI_ERROR == stalled)
  IN_STATUS(MPI_Waitall(2, requests, statuses), 1);
  REQUIRE(statuses[0].MPI_ERROR == MPI_ERR_PENDING);
  REQUIRE(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) == stalled);
  REQUIRE(MPI_Wait(&requests[1], IGNORE) == stalled);
  REQUIRE(MPI_Test(&requests[1], &flag, IGNORE) == stalled && flag == 0);
  REQUIRE(MPI_Test(&requests[0], &flag, IGNORE) == MPI_SUCCESS && flag == 0);
  REQUIRE(MPI_Request_get_status(requests[1], &flag, IGNORE) == stalled && flag == 0);
  REQUIRE(MPI_Waitany(2, requests, &index, IGNORE) == stalled && index == 1);
  REQUIRE(MPI_Testany(2, requests, &index, &flag, IGNORE) == stalled && index == 1 && flag == 0);
  REQUIRE(MPI_Request_get_status_any(2, requests, &index, &flag, IGNORE) == stalled && index == 1);
  IN_STATUS(MPI_Testall(2, requests, &flag, statuses), 1);
  REQUIRE(flag == 0 && statuses[0].MPI_ERROR == MPI_ERR_PENDING);
  IN_STATUS(MPI_Request_get_status_all(2, requests, &flag, statuses), 1);
  IN_STATUS(MPI_Waitsome(2, requests, &index, indices, statuses), 0);
  REQUIRE(index == 1 && indices[0] == 1);
  IN_STATUS(MPI_Testsome(2, requests, &index, indices, statuses), 0);
  IN_STATUS(MPI_Request_get_status_some(2, requests, &index, indices, statuses), 0);
  REQUIRE(requests[0] == before[0] && requests[1] == before[1]);
}

static void check_wildcards(int persistent) {
  MPI_Request requests[2];
  MPI_Request freed;
  MPI_Status statuses[2];
  int got = -1;
  int agreed = 1;
  MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &requests[0]);
  MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &freed);
  (persistent ? MPI_Recv_init : MPI_Irecv)(&got, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD,
                                           &requests[1]);
  if (persistent) MPI_Start(&requests[1]);
  kill_victim();
  check_stall(requests);
  REQUIRE(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, IGNORE) == MPIX_ERR_PROC_FAILED);
  REQUIRE(MPI_Cancel(&freed) == MPI_SUCCESS && MPI_Wait(&freed, IGNORE) == MPI_SUCCESS);
  MPIX_Comm_failure_ack(WORLD);
  MPIX_Comm_agree(WORLD, &agreed);
  MPI_Send(&rank, 1, MPI_INT, (rank + 1) % victim, 1, WORLD);
  MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
  REQUIRE(MPI_Waitall(2, requests, statuses) == MPI_SUCCESS);
  REQUIRE(got == (rank + 2) % victim && statuses[1].MPI_SOURCE == got);
  if (persistent) MPI_Request_free(&requests[1]);
}

static void check_failed_requests(void) {
  enum { many = 3000 };
  static MPI_Request requests[many];
  static int got[many];
  MPI_Status statuses[3];
  int flag = 0;
  MPI_Irecv(NULL, 0, MPI_INT, rank, 0, WORLD, &requests[0]);
  MPI_Irecv(NULL, 0, MPI_INT, victim, 0, WORLD, &requests[1]);
  MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[2]);
  MPI_Irecv(NULL, 0, MPI_INT, victim, 0, WORLD, &requests[3]);
  kill_victim();
  REQUIRE(MPI_Waitall(3, requests, statuses) == MPI_ERR_IN_STATUS);
  REQUIRE(statuses[0].MPI_ERROR == MPI_ERR_PENDING && requests[0] != MPI_REQUEST_NULL);
  REQUIRE(statuses[1].MPI_ERROR == MPIX_ERR_PROC_FAILED && requests[1] == MPI_REQUEST_NULL);
  REQUIRE(statuses[2].MPI_ERROR == MPI_SUCCESS && requests[2] == MPI_REQUEST_NULL);
  REQUIRE(MPI_Request_free(&requests[3]) == MPI_SUCCESS && requests[3] == MPI_REQUEST_NULL);

  REQUIRE(MPI_Issend(NULL, 0, MPI_INT, victim, 0, WORLD, &requests[1]) == MPI_SUCCESS);
  REQUIRE(MPI_Request_get_status(requests[1], &flag, IGNORE) == MPIX_ERR_PROC_FAILED && flag);
  REQUIRE(MPI_Testall(2, requests, &flag, MPI_STATUSES_IGNORE) == MPIX_ERR_PROC_FAILED && !flag);
  REQUIRE(requests[0] != MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
  MPI_Send(NULL, 0, MPI_INT, rank, 0, WORLD);
  REQUIRE(MPI_Wait(&requests[0], IGNORE) == MPI_SUCCESS);

  /* A failure that hits none of its requests does not end a wait, in whatever order they end. */
  if (rank == 0) {
    for (int each = 0; each < many; ++each) {
      MPI_Irecv(&got[each], 1, MPI_INT, 1 + each % 2, each, WORLD, &requests[each]);
    }
    REQUIRE(MPI_Waitall(many, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    for (int each = 0; each < many; ++each) REQUIRE(got[each] == each);
  } else if (rank == 1) {
    for (int each = many - 2; each >= 0; each -= 2) MPI_Ssend(&each, 1, MPI_INT, 0, each, WORLD);
  } else {
    for (int each = 1; each < many; each += 2) MPI_Send(&each, 1, MPI_INT, 0, each, WORLD);
  }
}

static void check_windows_and_files(void) {
  MPI_Win window;
  MPI_File file;
  MPI_Group failed;
  int* base = NULL;
  int flag = 1;
  MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, WORLD, &base, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_File_open(WORLD, "/dev/null", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
  REQUIRE(MPIX_Win_is_revoked(window, &flag) == MPI_SUCCESS && !flag);
  REQUIRE(MPIX_File_is_revoked(file, &flag) == MPI_SUCCESS && !flag);
  lose_victim();
  REQUIRE(MPIX_Win_get_failed(window, &failed) == MPI_SUCCESS && size_and_free(&failed) == 1);
  if (rank == 0) REQUIRE(MPIX_Win_revoke(window) == MPI_SUCCESS);
  if (rank == 1) REQUIRE(MPIX_File_revoke(file) == MPI_SUCCESS);
  for (flag = 0; !flag; usleep(1000)) MPIX_Win_is_revoked(window, &flag);
  for (flag = 0; !flag; usleep(1000)) MPIX_File_is_revoked(file, &flag);
  REQUIRE(MPIX_Comm_is_revoked(WORLD, &flag) == MPI_SUCCESS && !flag);
  REQUIRE(MPI_Win_fence(0, window) == MPIX_ERR_REVOKED);
  MPI_Win_free(&window);
  MPI_File_close(&file);
  REQUIRE(window == MPI_WIN_NULL && file == MPI_FILE_NULL);
}

static void play(void) {
  SCENE(fatal) {
    kill_victim();
    MPI_Recv(NULL, 0, MPI_INT, victim, 0, WORLD, IGNORE);
  }
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  SCENE(classes) check_classes();
  SCENE(without_deaths) check_without_deaths();
  SCENE(acknowledgement) check_acknowledgement();
  SCENE(shrinking) check_shrinking();
  SCENE(wildcards) check_wildcards(0);
  SCENE(persistent_wildcards) check_wildcards(1);
  SCENE(failed_requests) check_failed_requests();
  SCENE(windows_and_files) check_windows_and_files();
}

int main(int argc, char** argv) {
  REQUIRE(run_scene(argc, argv) == MPI_SUCCESS);
  printf("finished %d\n", rank);
  return 0;
}
