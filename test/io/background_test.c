/* Nonblocking accesses return at once, and finish while the program makes no MPI call. A step that
 * never comes ends the test at its time limit. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "test/io/support.h"

enum {
  most = 1 << 20,
  stripe = 64,
  temporary = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
};

static char data[most], back[most];

static int bytes_of(const MPI_Status* status) {
  int count = -1;
  MPI_Get_count(status, MPI_BYTE, &count);
  return count;
}

static void compute_until_file_has(const char* name, off_t offset, char value) {
  const int file = open(name, O_RDONLY);
  for (char found = 0; pread(file, &found, 1, offset) != 1 || found != value;) usleep(500);
  close(file);
}

static void compute_until_read(char value) {
  for (int each = 0; each < most; ++each) {
    while (((volatile char*)back)[each] != value) usleep(500);
  }
}

static void accesses_finish_unattended(int collective) {
  MPI_File file = open_file(MPI_COMM_WORLD, "unattended", temporary);
  MPI_Request request;
  MPI_Status status;
  view_stripes(file, rank * stripe, stripe, size * stripe);
  memset(data, 'a' + rank, most);
  (collective ? MPI_File_iwrite_at_all : MPI_File_iwrite_at)(file, 0, data, most, MPI_BYTE,
                                                             &request);
  compute_until_file_has("unattended", (off_t)size * most - 1, (char)('a' + size - 1));
  MPI_Wait(&request, &status);
  CHECK(bytes_of(&status) == most);
  MPI_File_sync(file);
  memset(back, 0, most);
  (collective ? MPI_File_iread_at_all : MPI_File_iread_at)(file, 0, back, most, MPI_BYTE, &request);
  compute_until_read((char)('a' + rank));
  MPI_Wait(&request, &status);
  CHECK(bytes_of(&status) == most);
  MPI_File_iread_at(file, 1000, back, most, MPI_BYTE, &request);
  MPI_Wait(&request, &status);
  CHECK(bytes_of(&status) == most - 1000);
  MPI_File_close(&file);
}

/* In atomic mode, a lock of the test's own keeps the write from beginning. */
static void a_blocked_write_holds_up_no_call(void) {
  MPI_File file = open_file(MPI_COMM_WORLD, "blocked", temporary);
  MPI_File_set_atomicity(file, 1);
  const int other = open("blocked", O_RDWR);
  struct flock range = {.l_type = F_WRLCK, .l_start = (off_t)rank * most, .l_len = 1};
  CHECK(fcntl(other, F_SETLK, &range) == 0);
  MPI_Request request;
  MPI_File_iwrite_at(file, range.l_start, data, most, MPI_BYTE, &request);
  for (int turn = 0, done = 0; turn < 20; ++turn) {
    usleep(1000);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
  }
  close(other);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

static void later_calls_come_after_pending_writes(void) {
  enum { calls = 6 };
  for (int call = 0; call < calls; ++call) {
    MPI_File file = open_file(MPI_COMM_WORLD, "pending", MPI_MODE_CREATE | MPI_MODE_RDWR);
    MPI_File_set_size(file, 0);
    const MPI_Offset mine = (MPI_Offset)rank * most;
    const char last = (char)('A' + call);
    MPI_Request requests[2];
    MPI_Offset file_size = 0;
    memset(data, '-', most);
    MPI_File_iwrite_at(file, mine, data, most, MPI_BYTE, &requests[0]);
    MPI_File_iwrite_at(file, mine + most - 1, &last, 1, MPI_BYTE, &requests[1]);
    if (call == 0) MPI_File_sync(file);
    if (call == 1) view_stripes(file, 5, 1, 7);
    if (call == 2) MPI_File_close(&file);
    if (call == 3) MPI_File_get_size(file, &file_size), CHECK(file_size >= mine + most);
    if (call == 4) MPI_File_read_at(file, mine, back, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    if (call == 5) MPI_File_read_at_all(file, mine, back, 1, MPI_BYTE, MPI_STATUS_IGNORE);
    const int other = open("pending", O_RDONLY);
    CHECK(pread(other, back, most, mine) == most && back[0] == '-' && back[most - 1] == last);
    close(other);
    CHECK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE) == MPI_SUCCESS);
    if (file != MPI_FILE_NULL) MPI_File_close(&file);
  }
  if (rank == 0) MPI_File_delete("pending", MPI_INFO_NULL);
}

static void no_failure_is_lost(void) {
  MPI_File file = open_file(MPI_COMM_WORLD, "failing", temporary);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  struct rlimit before;
  getrlimit(RLIMIT_FSIZE, &before);
  const MPI_Offset limit = (MPI_Offset)1 << 40;
  CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, before.rlim_max}) == 0);
  MPI_Request request;
  CHECK(MPI_File_iwrite_at(file, limit, data, most, MPI_BYTE, &request) == MPI_SUCCESS);
  CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_IO);
  MPI_File_iwrite_at_all(file, rank == 0 ? limit : 0, data, most, MPI_BYTE, &request);
  CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_IO);
  CHECK(MPI_File_sync(file) == MPI_SUCCESS);
  if (rank == 0) {
    MPI_File_iwrite_at(file, limit, data, most, MPI_BYTE, &request);
    MPI_Request_free(&request);
  }
  CHECK(class_of(MPI_File_sync(file)) == MPI_ERR_IO);
  setrlimit(RLIMIT_FSIZE, &before);
  CHECK(MPI_File_close(&file) == MPI_SUCCESS);
}

int main(int argc, char** argv) {
  start(argc, argv);
  accesses_finish_unattended(0);
  accesses_finish_unattended(1);
  a_blocked_write_holds_up_no_call();
  later_calls_come_after_pending_writes();
  no_failure_is_lost();
  return MPI_Finalize();
}
