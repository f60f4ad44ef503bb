/* The standard's consistency between ranks that may each have their own cache of one folder.
 *
 *   clients_test [MOUNT...]
 *
 * It runs on the local file system in `./dev test`, and on others in `./dev emulated`. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "test/io/support.h"

enum {
  creating = MPI_MODE_CREATE | MPI_MODE_RDWR,
  temporary = creating | MPI_MODE_DELETE_ON_CLOSE
};
enum { most = 30000 };

/* Every rank draws the same numbers. */
static int draw(int bound) {
  static unsigned long long state = 1;
  state = state * 6364136223846793005ULL + 1442695040888963407ULL;
  return (int)((state >> 33) % bound);
}

static void barrier(void) { MPI_Barrier(MPI_COMM_WORLD); }

static void sync_barrier_sync(MPI_File file) {
  MPI_File_sync(file);
  barrier();
  MPI_File_sync(file);
}

static MPI_Offset size_of(MPI_File file) {
  MPI_Offset bytes = -1;
  MPI_File_get_size(file, &bytes);
  return bytes;
}

/* Returns the number of bytes read. */
static int read_bytes(MPI_File file, int together, char* to, int count) {
  MPI_Status status;
  (together ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, to, count, MPI_BYTE, &status);
  MPI_Get_count(&status, MPI_BYTE, &count);
  return count;
}

/* What a file should hold. */
struct model {
  char bytes[most];
  int size;
};

/* Ranks write interleaved stripes, and leave some gaps. Each reads its own back with no sync. */
static void write_stripes(MPI_File file, struct model* model) {
  const int width = 1 + draw(draw(2) ? 50 : 3000), period = size * width + draw(2) * draw(100);
  const int first = draw(most / 2), wanted = 1 + draw(80), room = (most - first) / period;
  const int count = width * (wanted < room ? wanted : room), together = draw(2), salt = draw(256);
  char mine[most], back[most];
  for (int owner = 0; owner < size; ++owner) {
    for (int each = 0; each < count; ++each) {
      const int offset = first + each / width * period + owner * width + each % width;
      model->bytes[offset] = (char)(salt + offset % 251);
      if (offset >= model->size) model->size = offset + 1;
      if (owner == rank) mine[each] = model->bytes[offset];
    }
  }
  view_stripes(file, first + rank * width, width, period);
  read_bytes(file, 0, back, count);
  (together ? MPI_File_write_at_all : MPI_File_write_at)(file, 0, mine, count, MPI_BYTE,
                                                         MPI_STATUS_IGNORE);
  CHECK(read_bytes(file, draw(2), back, count) == count && memcmp(back, mine, count) == 0);
}

static void change_size(MPI_File file, MPI_Comm comm, struct model* model) {
  const int wanted = draw(most), allocates = draw(2), changer = draw(size);
  if (comm == MPI_COMM_WORLD || rank == changer) {
    (allocates ? MPI_File_preallocate : MPI_File_set_size)(file, wanted);
  }
  if (!allocates || wanted > model->size) model->size = wanted;
  memset(model->bytes + model->size, 0, most - model->size);
  if (comm == MPI_COMM_WORLD) CHECK(size_of(file) == model->size);
}

/* The reads come first, because asking for the size could refresh a cache. */
static void compare(MPI_File file, const struct model* model) {
  const int width = 1 + draw(500), period = width * size;
  char back[most];
  view_stripes(file, rank * width, width, period);
  int got = read_bytes(file, draw(2), back, most), at = 0;
  for (int offset = 0; offset < model->size; ++offset) {
    if (offset % period / width == rank) CHECK(at < got && back[at++] == model->bytes[offset]);
  }
  CHECK(at == got);
  view_stripes(file, 0, 1, 1);
  CHECK(read_bytes(file, 0, back, most) == model->size);
  CHECK(memcmp(back, model->bytes, model->size) == 0);
  MPI_Offset end = -1;
  MPI_File_seek(file, 0, MPI_SEEK_END);
  MPI_File_get_position(file, &end);
  CHECK(end == model->size && size_of(file) == model->size);
}

/* `comm` is MPI_COMM_SELF for separate opens of one file. */
static void random_changes_are_seen_after_syncs(MPI_Comm comm) {
  struct model model = {{0}, 0};
  MPI_File file = open_file(comm, "random", creating);
  MPI_File reader = open_file(comm, "random", MPI_MODE_RDONLY);
  for (int round = 0; round < 16; ++round) {
    draw(3) == 0 ? change_size(file, comm, &model) : write_stripes(file, &model);
    sync_barrier_sync(file);
    if (round % 4 == 1) {
      MPI_File_close(&reader);
      reader = open_file(comm, "random", MPI_MODE_RDONLY);
    } else {
      MPI_File_sync(reader);
    }
    compare(round % 2 ? reader : file, &model);
    compare(round % 2 ? file : reader, &model);
    sync_barrier_sync(file);
  }
  MPI_File_close(&reader);
  MPI_File_close(&file);
  barrier();
  if (rank == 0) CHECK(MPI_File_delete("random", MPI_INFO_NULL) == MPI_SUCCESS);
  barrier();
}

static void a_size_is_set_although_rank_0_has_it_cached(void) {
  MPI_File file = open_file(MPI_COMM_WORLD, "sized", temporary);
  if (rank == 1) MPI_File_write_at(file, 5000, "x", 1, MPI_BYTE, MPI_STATUS_IGNORE);
  MPI_File_set_size(file, 0);
  CHECK(size_of(file) == 0);
  MPI_File_close(&file);
}

static void appends_and_shared_pointers_lose_nothing(void) {
  enum { rounds = 3 };
  int* const records = malloc(sizeof(int) * (2 * rounds + 1) * size * size);
  int count = 0;
  for (int turn = 0; turn < size; ++turn, ++count) {
    if (turn == rank) {
      MPI_File own =
          open_file(MPI_COMM_SELF, "log", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_APPEND);
      MPI_File_write(own, &count, 1, MPI_INT, MPI_STATUS_IGNORE);
      MPI_File_close(&own);
    }
    barrier();
  }
  for (int round = 0; round < rounds; ++round, count += 2 * size) {
    MPI_File log = open_file(MPI_COMM_WORLD, "log", MPI_MODE_WRONLY | MPI_MODE_APPEND);
    const int ordered = count + rank, unordered = count + size + rank;
    MPI_File_write_ordered(log, &ordered, 1, MPI_INT, MPI_STATUS_IGNORE);
    sync_barrier_sync(log);
    MPI_File_seek_shared(log, 0, MPI_SEEK_END);
    MPI_File_write_shared(log, &unordered, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&log);
  }
  struct stat facts;
  CHECK(stat("log", &facts) == 0 && facts.st_size == count * (int)sizeof(int));
  MPI_File log = open_file(MPI_COMM_WORLD, "log", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
  CHECK(read_bytes(log, 0, (char*)records, (count + 1) * sizeof(int)) == facts.st_size);
  for (int wanted = 0; wanted < count; ++wanted) {
    const int group = wanted / size;
    int found = 0;
    for (int at = group * size; at < (group + 1) * size; ++at) found += records[at] == wanted;
    CHECK(found == 1 && (records[wanted] == wanted || (group > 0 && group % 2 == 0)));
  }
  MPI_File_close(&log);
  free(records);
}

static void check_uniform(MPI_File file, int count) {
  char back[most];
  CHECK(read_bytes(file, 0, back, count) == count && memcmp(back, back + 1, count - 1) == 0);
}

/* While another descriptor has locked all of the file, its range locks are of no use. */
static void atomic_accesses_never_mix(int locked_elsewhere) {
  enum { width = 20, period = 150, runs = 100, count = width * runs };
  MPI_File file = open_file(MPI_COMM_WORLD, "atomic", temporary);
  struct flock beyond = {.l_type = F_WRLCK, .l_start = 1LL << 40};
  const int other = locked_elsewhere && rank == 0 ? open("atomic", O_RDWR) : -1;
  if (other >= 0) CHECK(fcntl(other, F_OFD_SETLK, &beyond) == 0);
  MPI_File_set_atomicity(file, 1);
  view_stripes(file, 0, width, period);
  char mine[count], back[count];
  memset(mine, 0, count);
  if (rank == 0) MPI_File_write_at(file, 0, mine, count, MPI_BYTE, MPI_STATUS_IGNORE);
  for (MPI_Offset seen = 0; seen == 0;) {
    seen = size_of(file);
    CHECK(seen == 0 || seen == (runs - 1) * period + width);
    usleep(200);
  }
  for (int round = 0; round < 8; ++round) {
    memset(mine, round * size + rank, count);
    MPI_Request request = MPI_REQUEST_NULL;
    if (round % 2) MPI_File_iwrite_at_all(file, 0, mine, count, MPI_BYTE, &request);
    MPI_File_write_at(file, 0, mine, count, MPI_BYTE, MPI_STATUS_IGNORE);
    check_uniform(file, count);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  /* A barrier is enough to see a write. */
  for (int writer = 0; writer < size; ++writer) {
    memset(mine, 'a' + writer, count);
    barrier();
    if (rank == writer) MPI_File_write_at(file, 0, mine, count, MPI_BYTE, MPI_STATUS_IGNORE);
    barrier();
    CHECK(read_bytes(file, 0, back, count) == count && memcmp(back, mine, count) == 0);
  }
  if (other >= 0) close(other);
  MPI_File_close(&file);
}

static void put_number(const char* name, int mode, int number) {
  MPI_File file = open_file(MPI_COMM_SELF, name, mode);
  MPI_File_write(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

/* Returns minus the error class if the file cannot be opened. */
static int number_in(const char* name, int mode) {
  MPI_File file;
  const int code = MPI_File_open(MPI_COMM_SELF, name, mode, MPI_INFO_NULL, &file);
  if (code != MPI_SUCCESS) return -class_of(code);
  int number = 0;
  MPI_File_read(file, &number, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  return number;
}

/* The lookup also makes each client cache the answer. */
static void all_find(const char* name, int number) {
  barrier();
  CHECK(number_in(name, MPI_MODE_RDONLY) == number);
  barrier();
}

static void names_are_never_stale(int actor) {
  enum { missing = -MPI_ERR_NO_SUCH_FILE, exclusive = creating | MPI_MODE_EXCL };
  const int acts = rank == actor, follows = rank == (actor + 1) % size;
  all_find("name", missing);
  if (acts) put_number("name", exclusive, 1);
  all_find("name", 1);
  CHECK(number_in("name", exclusive) == -MPI_ERR_FILE_EXISTS);
  barrier();
  if (acts) put_number("name", MPI_MODE_WRONLY, 2);
  all_find("name", 2);
  if (acts) CHECK(rename("name", "older") == 0), put_number("name", exclusive, 3);
  all_find("name", 3);
  if (acts) CHECK(MPI_File_delete("name", MPI_INFO_NULL) == MPI_SUCCESS);
  barrier();
  if (follows) put_number("name", exclusive, 4);
  all_find("name", 4);
  if (acts) CHECK(MPI_File_delete("name", MPI_INFO_NULL) == MPI_SUCCESS);
  all_find("name", missing);
  if (acts) put_number("name", creating, 5);
  barrier();
  if (follows) CHECK(MPI_File_delete("name", MPI_INFO_NULL) == MPI_SUCCESS);
  all_find("name", missing);

  all_find("folder/name", missing);
  if (acts) CHECK(mkdir("folder", 0777) == 0), put_number("folder/name", creating, 6);
  all_find("folder/name", 6);
  if (acts) {
    CHECK(MPI_File_delete("folder/name", MPI_INFO_NULL) == MPI_SUCCESS && rmdir("folder") == 0);
    CHECK(MPI_File_delete("older", MPI_INFO_NULL) == MPI_SUCCESS);
  }
  barrier();
}

/* The other names keep this one out of the first reply to a listing. */
static void all_ranks_delete_and_then_create(int other_names) {
  char name[200];
  for (int each = 0; rank == 0 && each < other_names; ++each) {
    snprintf(name, sizeof name, "%0180d", each);
    CHECK(close(creat(name, 0600)) == 0);
  }
  for (int round = 0; round < 4; ++round) {
    snprintf(name, sizeof name, "again%d", round);
    barrier();
    CHECK(class_of(MPI_File_delete(name, MPI_INFO_NULL)) == MPI_ERR_NO_SUCH_FILE);
    barrier();
    MPI_File file = open_file(MPI_COMM_WORLD, name, temporary | MPI_MODE_EXCL);
    MPI_File_close(&file);
    CHECK(access(name, F_OK) != 0);
  }
  for (int each = 0; rank == 0 && each < other_names; ++each) {
    snprintf(name, sizeof name, "%0180d", each);
    CHECK(unlink(name) == 0);
  }
}

static void ranks_that_name_different_files_fail_and_leave_nothing(void) {
  MPI_File file;
  const int code =
      MPI_File_open(MPI_COMM_WORLD, rank == 0 ? "one" : "other", creating, MPI_INFO_NULL, &file);
  CHECK(class_of(code) == MPI_ERR_NO_SUCH_FILE);
  all_find("other", -MPI_ERR_NO_SUCH_FILE);
  if (rank == 0) CHECK(MPI_File_delete("one", MPI_INFO_NULL) == MPI_SUCCESS);
}

/* The kernel cannot pin such pages for O_DIRECT, nor those that some drivers map. */
static void secret_memory_is_written_and_read(void) {
  const int memory = (int)syscall(447 /* memfd_secret */, 0);
  int usable = memory >= 0 && ftruncate(memory, most) == 0;
  char* const data = mmap(NULL, most, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
  usable = usable && data != MAP_FAILED;
  MPI_Allreduce(MPI_IN_PLACE, &usable, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  if (!usable) return (void)puts("left out: this kernel gives no memory from memfd_secret");
  MPI_File file = open_file(MPI_COMM_WORLD, "secret", temporary);
  view_stripes(file, rank * 10000, 10000, size * 10000);
  for (int each = 0; each < most; ++each) data[each] = (char)(each % 101 + rank);
  MPI_File_write_at(file, 0, data, most, MPI_BYTE, MPI_STATUS_IGNORE);
  memset(data, 0, most);
  CHECK(read_bytes(file, 0, data, 10000) == 10000);
  for (int each = 0; each < 10000; ++each) CHECK(data[each] == (char)(each % 101 + rank));
  MPI_File_close(&file);
}

int main(int argc, char** argv) {
  start(argc, argv);
  random_changes_are_seen_after_syncs(MPI_COMM_WORLD);
  random_changes_are_seen_after_syncs(MPI_COMM_SELF);
  a_size_is_set_although_rank_0_has_it_cached();
  appends_and_shared_pointers_lose_nothing();
  atomic_accesses_never_mix(0);
  atomic_accesses_never_mix(1);
  names_are_never_stale(0);
  names_are_never_stale(1);
  all_ranks_delete_and_then_create(400);
  ranks_that_name_different_files_fail_and_leave_nothing();
  secret_memory_is_written_and_read();
  return MPI_Finalize();
}
