/* ranks: 2 */
/* Valid: types that nest 100,000 deep serve in every kind of call, on a thread with a small stack.
   Work that grew with the square of the depth would not end within the time limit. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

#ifndef DEPTH
#define DEPTH 100000
#endif
enum { ROOM = 4 * DEPTH };
static int rank, places[DEPTH], spread[ROOM], got[ROOM], packed[DEPTH];

/* Replaces `*whole`, which is `left` or `right` or both, by the two of them. */
static void join(MPI_Datatype* whole, MPI_Datatype left, MPI_Aint left_at, MPI_Datatype right,
                 MPI_Aint right_at, int right_length) {
  MPI_Datatype old = *whole;
  MPI_Type_create_struct(2, (int[]){1, right_length}, (MPI_Aint[]){left_at, right_at},
                         (MPI_Datatype[]){left, right}, whole);
  MPI_Type_free(&old);
}

static MPI_Datatype basic(int block) { return block % 2 == 0 ? MPI_INT : MPI_UNSIGNED; }

static MPI_Datatype single(int block) {
  MPI_Datatype type;
  MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){4 * places[block]}, basic(block), &type);
  return type;
}

static MPI_Datatype appended(int commit_each) {
  MPI_Datatype type = single(0);
  for (int i = 1; i < DEPTH; i++) {
    join(&type, type, 0, basic(i), 4 * places[i], 1);
    if (commit_each) MPI_Type_commit(&type);
  }
  return type;
}

static MPI_Datatype prepended(void) {
  MPI_Datatype type = single(DEPTH - 1);
  for (int i = DEPTH - 2; i >= 0; i--) join(&type, basic(i), 4 * places[i], type, 0, 1);
  return type;
}

/* Every block is a deep type, each of whose levels names the level below twice. */
static MPI_Datatype wrapped(void) {
  static int lengths[DEPTH];
  static MPI_Aint offsets[DEPTH];
  static MPI_Datatype types[DEPTH];
  MPI_Datatype two = single(0), type;
  join(&two, two, 0, basic(1), 4 * places[1], 1);
  for (int level = 0; level < DEPTH; level++) join(&two, two, 0, two, 0, 0);
  for (int i = 0; i < DEPTH / 2; i++) {
    lengths[i] = 1, offsets[i] = 4 * places[2 * i], types[i] = two;
  }
  MPI_Type_create_struct(DEPTH / 2, lengths, offsets, types, &type);
  MPI_Type_free(&two);
  return type;
}

static void expect_spread(void) {
  CHECK(memcmp(got, spread, sizeof got) == 0);
  memset(got, 0, sizeof got);
}

static void check_messages(MPI_Datatype type) {
  MPI_Status status;
  int elements;
  MPI_Sendrecv(spread, 1, type, 1 - rank, 0, got, 1, type, 1 - rank, 0, MPI_COMM_WORLD, &status);
  expect_spread();
  MPI_Sendrecv(spread, 1, MPI_INT, 0, 0, got, 1, type, 0, 0, MPI_COMM_SELF, &status);
  MPI_Get_elements(&status, type, &elements);
  CHECK(elements == 1);
  MPI_Status_set_elements(&status, type, DEPTH / 2 + 1);
  MPI_Get_elements(&status, type, &elements);
  CHECK(elements == DEPTH / 2 + 1);
}

static void check_external32(MPI_Datatype type) {
  MPI_Aint written = 0, read = 0;
  MPI_Pack_external("external32", spread, 1, type, packed, sizeof packed, &written);
  for (int i = 0; i < DEPTH; i++) {
    const unsigned char* bytes = (unsigned char*)&packed[i];
    CHECK((bytes[1] << 16 | bytes[2] << 8 | bytes[3]) == i + 1);
  }
  MPI_Unpack_external("external32", packed, sizeof packed, &read, got, 1, type);
  expect_spread();
}

static void check_window(MPI_Datatype type) {
  MPI_Win window;
  MPI_Win_create(got, sizeof got, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(spread, 1, type, 1 - rank, 0, 1, type, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
  expect_spread();
}

static void check_file(MPI_Datatype type, const char* representation) {
  MPI_File file;
  MPI_File_open(MPI_COMM_SELF, "deep.tmp",
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  MPI_File_set_view(file, 0, MPI_BYTE, type, representation, MPI_INFO_NULL);
  MPI_File_write_at(file, 0, spread, 1, type, MPI_STATUS_IGNORE);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, representation, MPI_INFO_NULL);
  MPI_File_read_at(file, 0, got, places[DEPTH - 1] + 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  expect_spread();
}

static void check_and_free(MPI_Datatype type) {
  MPI_Type_commit(&type);
  check_messages(type);
  check_external32(type);
  check_window(type);
  if (rank == 0) check_file(type, "native"), check_file(type, "external32");
  MPI_Type_free(&type);
}

static void check_contents(MPI_Datatype type) {
  for (int i = DEPTH - 1; i > 0; i--) {
    int integers[3];
    MPI_Aint offsets[2];
    MPI_Datatype parts[2];
    MPI_Type_get_contents(type, 3, 2, 2, integers, offsets, parts);
    CHECK(offsets[1] == 4 * places[i] && parts[1] == basic(i));
    MPI_Type_free(&type);
    type = parts[0];
  }
  MPI_Type_free(&type);
}

static void* check_all(void* unused) {
  check_and_free(appended(0));
  check_and_free(appended(1));
  check_and_free(prepended());
  check_and_free(wrapped());
  check_contents(appended(0));
  return unused;
}

int main(int argc, char** argv) {
  int provided;
  pthread_t thread;
  pthread_attr_t small_stack;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  srand(1);
  for (int i = 0; i < DEPTH; i++) {
    places[i] = i == 0 ? 0 : places[i - 1] + (i % 2 == 1 ? 2 : 1 + rand() % 4);
    spread[places[i]] = i + 1;
  }
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 256 << 10);
  CHECK(pthread_create(&thread, &small_stack, check_all, NULL) == 0);
  pthread_join(thread, NULL);
  return MPI_Finalize();
}
