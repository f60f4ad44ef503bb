/* Closing a file syncs what was written, and large writes start the write-back early. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>

#include "test/io/support.h"

enum { creating = MPI_MODE_CREATE | MPI_MODE_RDWR, large = 5 << 20 };
static char data[large];

/* These two functions replace the C library's, to count the calls and to make them fail. */

static int syncs, sync_error;
static atomic_llong bytes_started;

__attribute__((visibility("default"))) int fsync(int file) {
  ++syncs;
  errno = sync_error;
  return sync_error != 0 ? -1 : (int)syscall(SYS_fsync, file);
}

__attribute__((visibility("default"))) int sync_file_range(int file, off_t first, off_t bytes,
                                                           unsigned flags) {
  bytes_started += bytes;
  return (int)syscall(SYS_sync_file_range, file, first, bytes, flags);
}

static MPI_File open_with_data(int mode, int bytes) {
  MPI_File file = open_file(MPI_COMM_WORLD, "closed", mode);
  syncs = 0;
  bytes_started = 0;
  MPI_File_write_at(file, (MPI_Offset)rank * bytes, data, bytes, MPI_BYTE, MPI_STATUS_IGNORE);
  return file;
}

static int syncs_in_closing(MPI_File file) {
  const int before = syncs;
  MPI_File_close(&file);
  return syncs - before;
}

static void only_changes_that_are_kept_are_synced(void) {
  CHECK(syncs_in_closing(open_with_data(creating, 10)) == 1 && bytes_started == 0);
  CHECK(syncs_in_closing(open_with_data(creating, 0)) == 0);
  MPI_File file = open_with_data(creating, 10);
  MPI_File_sync(file);
  CHECK(syncs_in_closing(file) == 0);
  file = open_with_data(creating, 0);
  MPI_File_set_size(file, 3);
  CHECK(syncs_in_closing(file) == (rank == 0));
  file = open_with_data(creating | MPI_MODE_DELETE_ON_CLOSE, large);
  CHECK(syncs_in_closing(file) == 0 && bytes_started == 0);
}

static void write_back_starts_once_for_each_range(void) {
  MPI_File file = open_with_data(creating, large);
  while (bytes_started == 0) usleep(1000);
  MPI_File_write_at(file, (MPI_Offset)rank * large, data, large, MPI_BYTE, MPI_STATUS_IGNORE);
  usleep(20000);
  CHECK(syncs_in_closing(file) == 1 && bytes_started == large);
}

static void a_hint_turns_both_off(void) {
  MPI_Info info;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpixx_sync_on_close", "false");
  MPI_File file = open_with_data(creating, 0);
  MPI_File_set_info(file, info);
  MPI_Info_free(&info);
  MPI_File_write_at(file, (MPI_Offset)rank * large, data, large, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_get_info(file, &info);
  char value[8];
  int room = sizeof value, found = 0;
  MPI_Info_get_string(info, "mpixx_sync_on_close", &room, value, &found);
  MPI_Info_free(&info);
  CHECK(found && strcmp(value, "false") == 0);
  CHECK(syncs_in_closing(file) == 0 && bytes_started == 0);
}

static void one_failed_sync_is_an_error_on_every_rank(void) {
  MPI_File file = open_with_data(creating, 10);
  MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
  sync_error = rank == 1 ? EDQUOT : 0;
  const int code = MPI_File_close(&file);
  char words[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(code, words, &length);
  CHECK(class_of(code) == MPI_ERR_QUOTA && strstr(words, strerror(EDQUOT)) != NULL);
  CHECK(file == MPI_FILE_NULL);
}

int main(int argc, char** argv) {
  start(argc, argv);
  only_changes_that_are_kept_are_synced();
  write_back_starts_once_for_each_range();
  a_hint_turns_both_off();
  one_failed_sync_is_an_error_on_every_rank();
  if (rank == 0) CHECK(MPI_File_delete("closed", MPI_INFO_NULL) == MPI_SUCCESS);
  return MPI_Finalize();
}
