/* After a death or a revocation in any access, survivors close the file, and it has every write
 * that was reported as done. */
#define _GNU_SOURCE
#include "test/fault/rounds.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

enum { words = 64 };

static MPI_File file;
static char name[4096];
static int refuses_locks;

/* Stands for a file system that has no range locks, where atomic mode takes a window's lock. */
int fcntl(int descriptor, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* const argument = va_arg(rest, void*);
  va_end(rest);
  if (refuses_locks && command == F_OFD_SETLK) {
    errno = ENOLCK;
    return -1;
  }
  return (int)syscall(SYS_fcntl, descriptor, command, argument);
}

static void choose_name(void) {
  int owner = getpid();
  const char* const folder = getenv("TEST_TMPDIR");
  EXPECT(MPI_Bcast(&owner, 1, MPI_INT, 0, comm) == MPI_SUCCESS);
  (void)snprintf(name, sizeof name, "%s/survivors.%d.%s", folder ? folder : "/tmp", owner, running);
}

static int try_to_open(MPI_Comm over, int more_modes) {
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "romio_cb_read", "enable");
  MPI_Info_set(hints, "romio_cb_write", "enable");
  MPI_Info_set(hints, "cb_nodes", "3");
  MPI_Info_set(hints, "cb_buffer_size", "512");
  const int code =
      MPI_File_open(over, name, MPI_MODE_CREATE | MPI_MODE_RDWR | more_modes, hints, &file);
  MPI_Info_free(&hints);
  return WORKS(code);
}

static void open_file(void) {
  choose_name();
  EXPECT(try_to_open(comm, 0));
}

static void begin(void) {
  EXPECT(all_survivors(1));
  start_clock();
}

static void revoke_if_due(void) {
  if (is_time_to_revoke()) MPIX_File_revoke(file);
}

/* Closes the file, and gives its words as they are right after that. */
static long* close_and_read(long* count) {
  WORKS(MPI_File_close(&file));
  EXPECT(file == MPI_FILE_NULL);
  const int descriptor = open(name, O_RDONLY);
  const long bytes = lseek(descriptor, 0, SEEK_END);
  long* const contents = malloc(bytes + 1);
  EXPECT(pread(descriptor, contents, bytes, 0) == bytes);
  close(descriptor);
  all_survivors(1);
  unlink(name);
  *count = bytes / (long)sizeof(long);
  return contents;
}

static long stamp(int writer, long step) { return 1 + writer + most_ranks * step; }

static void fill(long* record, long value) {
  for (int i = 0; i < words; ++i) record[i] = value;
}

static int is_uniform(const long* record, long value) {
  for (int i = 0; i < words; ++i) {
    if (record[i] != value) return 0;
  }
  return 1;
}

static int write_together(int form, MPI_Offset at, const long* record) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (form == 0) return MPI_File_write_at_all(file, at, record, words, MPI_LONG, MPI_STATUS_IGNORE);
  if (form == 1) {
    EXPECT(WORKS(MPI_File_write_at_all_begin(file, at, record, words, MPI_LONG)));
    return MPI_File_write_at_all_end(file, record, MPI_STATUS_IGNORE);
  }
  EXPECT(WORKS(MPI_File_iwrite_at_all(file, at, record, words, MPI_LONG, &request)));
  return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* The ranks' words alternate, so all go through aggregators. */
static void collective_writes_succeed_only_when_stored(void) {
  const int form = draw(3);
  open_file();
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_LONG, 0, size * (MPI_Aint)sizeof(long), &spaced);
  MPI_Type_commit(&spaced);
  EXPECT(WORKS(MPI_File_set_view(file, rank * (MPI_Offset)sizeof(long), MPI_LONG, spaced, "native",
                                 MPI_INFO_NULL)));
  MPI_Type_free(&spaced);
  begin();
  long record[words];
  long written = 0;
  for (;;) {
    fill(record, stamp(rank, written));
    revoke_if_due();
    if (!WORKS(write_together(form, written * words, record))) break;
    fill(record, 0);
    if (!WORKS(MPI_File_read_at_all(file, written++ * words, record, words, MPI_LONG,
                                    MPI_STATUS_IGNORE)))
      break;
    EXPECT(is_uniform(record, stamp(rank, written - 1)));
  }
  EXPECT(!WORKS(MPI_File_sync(file)));

  /* An independent write needs no other rank, and a split collective need not be ended. */
  const long last = written + 4;
  fill(record, stamp(rank, last));
  EXPECT(WORKS(MPI_File_write_at(file, last * words, record, words, MPI_LONG, MPI_STATUS_IGNORE)));
  EXPECT(WORKS(MPI_File_read_at_all_begin(file, 0, record, words, MPI_LONG)));
  long count = 0;
  long* const contents = close_and_read(&count);
  EXPECT(count > ((last + 1) * words - 1) * size + rank);
  for (long i = 0; i < written * words * size; ++i) {
    EXPECT(contents[i] == stamp((int)(i % size), i / size / words));
  }
  for (int i = 0; i < words; ++i)
    EXPECT(contents[(last * words + i) * size + rank] == stamp(rank, last));
  free(contents);
}

static int write_at_shared_pointer(int form, const long* record) {
  MPI_Request request = MPI_REQUEST_NULL;
  if (form == 0) return MPI_File_write_ordered(file, record, words, MPI_LONG, MPI_STATUS_IGNORE);
  if (form == 1) return MPI_File_write_shared(file, record, words, MPI_LONG, MPI_STATUS_IGNORE);
  EXPECT(WORKS(MPI_File_iwrite_shared(file, record, words, MPI_LONG, &request)));
  return MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 0 keeps the pointer, which outlives any other rank. */
static void shared_pointer_gives_each_record_its_place(void) {
  const int form = draw(3);
  open_file();
  begin();
  long record[words];
  long written = 0;
  for (int left = 8; left != 0; ++written) {
    fill(record, stamp(rank, written));
    revoke_if_due();
    if (!WORKS(write_at_shared_pointer(form, record))) {
      EXPECT(revokes || form == 0 || victim == 0);
      break;
    }
    if (!revokes && victim_has_died()) --left;
  }
  long count = 0;
  long* const contents = close_and_read(&count);
  long found = 0;
  for (long at = 0; at + words <= count; at += words) {
    found += is_uniform(contents + at, stamp(rank, found));
  }
  EXPECT(found >= written);
  free(contents);
}

static void atomic_mode_excludes_or_fails(void) {
  refuses_locks = draw(2);
  open_file();
  MPI_Datatype spaced = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_LONG, 0, 2 * sizeof(long), &spaced);
  MPI_Type_commit(&spaced);
  EXPECT(WORKS(MPI_File_set_view(file, 0, MPI_LONG, spaced, "native", MPI_INFO_NULL)));
  MPI_Type_free(&spaced);
  EXPECT(WORKS(MPI_File_set_atomicity(file, 1)));
  begin();
  long record[words];
  for (long step = 0, left = 8; left != 0; ++step) {
    fill(record, stamp(rank, step));
    revoke_if_due();
    if (!WORKS(MPI_File_write_at(file, 0, record, words, MPI_LONG, MPI_STATUS_IGNORE)) ||
        !WORKS(MPI_File_read_at(file, 0, record, words, MPI_LONG, MPI_STATUS_IGNORE))) {
      EXPECT(refuses_locks);
      break;
    }
    /* The kernel frees a dead rank's range lock, and shows what it has half written. */
    int is_whole = 1;
    for (int i = 1; i < words; ++i) {
      const int is_victims = (record[i - 1] - 1) % most_ranks == victim;
      is_whole &= record[i] == record[i - 1] || (is_victims && !refuses_locks && !revokes);
    }
    EXPECT(is_whole);
    int is_over = 0;
    if (revokes) MPIX_File_is_revoked(file, &is_over);
    if (revokes ? is_over : victim_has_died()) --left;
  }
  refuses_locks = 0;
  long count = 0;
  free(close_and_read(&count));
}

static void files_are_closed_and_deleted(void) {
  MPI_Comm parent = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &parent);
  choose_name();
  begin();
  for (int is_good = 1; is_good;) {
    is_good = try_to_open(parent, MPI_MODE_DELETE_ON_CLOSE);
    if (is_time_to_revoke()) MPIX_Comm_revoke(parent);
    if (!is_good) break;
    WORKS(MPI_File_set_size(file, 100));
    WORKS(MPI_File_seek_shared(file, 0, MPI_SEEK_END));
    EXPECT(MPI_File_close(&file) == MPI_SUCCESS && file == MPI_FILE_NULL);
    /* Without an agreement in the constructor, some ranks may have no file to close. */
    EXPECT(access(name, F_OK) != 0 || revokes);
    /* Rank 0 must not make the file again before all have looked. */
    WORKS(MPI_Barrier(parent));
  }
  all_survivors(1);
  unlink(name);
  MPI_Comm_free(&parent);
}

int main(int argc, char** argv) {
  static const struct scenario scenarios[] = {
      {"collective", collective_writes_succeed_only_when_stored},
      {"shared", shared_pointer_gives_each_record_its_place},
      {"atomic", atomic_mode_excludes_or_fails},
      {"open", files_are_closed_and_deleted},
  };
  return run_rounds(argc, argv, scenarios, COUNT(scenarios));
}
