/* A limit of the process gives every rank an error that names it, and never a signal. */
#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "test/io/support.h"

enum { temporary = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE };
enum { limit = 64 << 20, count = 8192 };
static char data[count];

static int says(int code, const char* wanted) {
  char words[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, words, &length);
  return class_of(code) == MPI_ERR_IO && strstr(words, wanted) != NULL;
}

/* Returns the previous soft limit. */
static rlim_t set_limit(int resource, rlim_t soft) {
  struct rlimit limits;
  CHECK(getrlimit(resource, &limits) == 0);
  const rlim_t before = limits.rlim_cur;
  limits.rlim_cur = soft;
  CHECK(setrlimit(resource, &limits) == 0);
  return before;
}

static int write_at(MPI_File file, MPI_Offset offset, int bytes) {
  return MPI_File_write_at(file, offset, data, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void a_file_grows_up_to_the_size_limit(void) {
  MPI_File file = open_file(MPI_COMM_WORLD, "large", temporary);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  CHECK(write_at(file, rank, 1) == MPI_SUCCESS);
  const rlim_t before = set_limit(RLIMIT_FSIZE, limit);
  CHECK(says(write_at(file, limit - 10, count), "ulimit -f"));
  CHECK(says(write_at(file, limit, 1), "67108864 bytes"));
  CHECK(says(MPI_File_set_size(file, limit + 1), "ulimit -f"));
  CHECK(says(MPI_File_preallocate(file, limit + 1), "ulimit -f"));
  CHECK(MPI_File_set_size(file, limit) == MPI_SUCCESS);
  CHECK(write_at(file, limit - size + rank, 1) == MPI_SUCCESS);
  view_stripes(file, limit - 100 + rank, 1, size);
  CHECK(says(write_at(file, 0, 200), "ulimit -f"));
  CHECK(says(MPI_File_write_all(file, data, 200, MPI_BYTE, MPI_STATUS_IGNORE), "ulimit -f"));
  set_limit(RLIMIT_FSIZE, before);
  CHECK(write_at(file, 200, 1) == MPI_SUCCESS);
  CHECK(MPI_File_close(&file) == MPI_SUCCESS);
}

/* A rank's first sleep on the network opens descriptors, and raises the soft limit for them. So
 * each rank sleeps before a test lowers that limit. */
static void let_every_rank_sleep(void) {
  for (int late = 0; late < size; ++late) {
    if (rank == late) usleep(50000);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

static void one_rank_has_no_descriptor_left(int starved) {
  MPI_File first = open_file(MPI_COMM_WORLD, "opened", temporary), second;
  const int lowest_free = open("/dev/null", O_RDONLY);
  close(lowest_free);
  const rlim_t before = rank == starved ? set_limit(RLIMIT_NOFILE, lowest_free) : 0;
  const int code = MPI_File_open(MPI_COMM_WORLD, "opened", MPI_MODE_RDWR, MPI_INFO_NULL, &second);
  if (rank == starved) set_limit(RLIMIT_NOFILE, before);
  CHECK(says(code, "ulimit -n"));
  MPI_File_close(&first);
}

static void one_rank_gives_no_name(void) {
  MPI_File file;
  const int code = MPI_File_open(MPI_COMM_WORLD, rank == 1 ? "" : "/dev/null", MPI_MODE_RDONLY,
                                 MPI_INFO_NULL, &file);
  CHECK(class_of(code) == MPI_ERR_BAD_FILE);
}

int main(int argc, char** argv) {
  start(argc, argv);
  a_file_grows_up_to_the_size_limit();
  let_every_rank_sleep();
  one_rank_has_no_descriptor_left(0);
  one_rank_has_no_descriptor_left(1);
  one_rank_gives_no_name();
  return MPI_Finalize();
}
