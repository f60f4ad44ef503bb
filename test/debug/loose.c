/* Uses that the standard forbids and that MPICH or Open MPI runs. Each requires the result that it
   plainly means. */
#include "test/debug/scene.h"

enum { room = 4, unset = -1, most = 64 };
static int mine[most], got[most], counts[most], rooms[most], places[most];

static int value(int of_rank, int index) { return 100 * of_rank + index; }
static int sum_at(int index, int ranks) { return 50 * ranks * (ranks - 1) + ranks * index; }

static void refill(void) {
  for (int i = 0; i < most; ++i) {
    mine[i] = value(rank, i);
    got[i] = unset;
    counts[i] = 1;
    rooms[i] = room;
    places[i] = room * i;
  }
}

/* Requires the element `index` of each rank at the start of its block, and nothing behind it. */
static void require_blocks(int index) {
  for (int i = 0; i < room * size; ++i) {
    REQUIRE(got[i] == (i % room == 0 ? value(i / room, index) : unset));
  }
  refill();
}

static void one_buffer_twice(void) {
  MPI_Request request;
  got[rank] = value(rank, 0);
  MPI_Allgather(got + rank, 1, MPI_INT, got, 1, MPI_INT, WORLD);
  for (int i = 0; i < size; ++i) REQUIRE(got[i] == value(i, 0));
  MPI_Scatter(mine, 1, MPI_INT, mine, 1, MPI_INT, 0, WORLD);
  REQUIRE(mine[0] == value(0, rank));
  refill();
  MPI_Ialltoall(mine, 1, MPI_INT, mine, 1, MPI_INT, WORLD, &request);
  MPI_Wait(&request, IGNORE);
  for (int i = 0; i < size; ++i) REQUIRE(mine[i] == value(i, rank));
  refill();
  MPI_Reduce_scatter(mine, mine, counts, MPI_INT, MPI_SUM, WORLD);
  MPI_Allreduce(mine + 20, mine + 20, 1, MPI_INT, MPI_SUM, WORLD);
  MPI_Scan(mine + 21, mine + 21, 2, MPI_INT, MPI_SUM, WORLD);
  MPI_Reduce_local(mine + 23, mine + 23, 1, MPI_INT, MPI_SUM);
  REQUIRE(mine[0] == sum_at(rank, size) && mine[20] == sum_at(20, size));
  REQUIRE(mine[22] == sum_at(22, rank + 1) && mine[23] == 2 * value(rank, 23));
  refill();
}

static void spare_room(void) {
  MPI_Gather(mine, 1, MPI_INT, got, room, MPI_INT, 0, WORLD);
  if (rank == 0) require_blocks(0);
  MPI_Gatherv(mine, 1, MPI_INT, got, rooms, places, MPI_INT, 1, WORLD);
  if (rank == 1) require_blocks(0);
  MPI_Allgatherv(mine, 1, MPI_INT, got, rooms, places, MPI_INT, WORLD);
  require_blocks(0);
  MPI_Alltoallv(mine, counts, places, MPI_INT, got, rooms, places, MPI_INT, WORLD);
  require_blocks(room * rank);
  /* Frequent calls go through shared memory. */
  for (int i = 0; i < 40; ++i) {
    MPI_Allgather(mine, 1, MPI_INT, got, room, MPI_INT, WORLD);
    require_blocks(0);
    MPI_Alltoall(mine, 1, MPI_INT, got, room, MPI_INT, WORLD);
    require_blocks(rank);
  }
  MPI_Scatter(mine, 1, MPI_INT, got, room, MPI_INT, 0, WORLD);
  REQUIRE(got[0] == value(0, rank) && got[1] == unset);
  refill();
}

/* A rank that gets no error has its data, although rank 1 has more or less room than the others. */
static void uneven_room(void) {
  MPI_Comm comm;
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  for (int i = 0; i < 40; ++i) {
    const int length = rank != 1 ? 2 : i % 2 != 0 ? 1 : room;
    if (MPI_Allgather(mine, 2, MPI_INT, got, length, MPI_INT, comm) == MPI_SUCCESS) {
      for (int from = 0; from < size; ++from) REQUIRE(got[from * length] == value(from, 0));
    }
    refill();
  }
  MPI_Comm_free(&comm);
}

static void empty_collectives(void) {
  MPI_Comm comm;
  MPI_Request request;
  MPI_Comm_dup(WORLD, &comm);
  if (rank == 1) {
    MPI_Reduce(mine, got, 0, MPI_INT, MPI_SUM, 0, comm);
    MPI_Alltoall(mine, 0, MPI_INT, got, 0, MPI_INT, comm);
    MPI_Igather(mine, 0, MPI_INT, got, 0, MPI_INT, 1, comm, &request);
    MPI_Wait(&request, IGNORE);
  }
  MPI_Allreduce(mine, got, 1, MPI_INT, MPI_SUM, comm);
  REQUIRE(got[0] == sum_at(0, size));
  MPI_Comm_free(&comm);
  refill();
}

static void bytes_as_numbers(void) {
  unsigned char byte = rank == 1 ? 200 : 1, letter = 'a' + rank;
  MPI_Allreduce(MPI_IN_PLACE, &byte, 1, MPI_BYTE, MPI_SUM, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &letter, 1, MPI_CHARACTER, MPI_MAX, WORLD);
  REQUIRE(byte == 199 + size && letter == 'a' + size - 1);
}

/* Frees the type. */
static void require_bounds(MPI_Datatype type, MPI_Aint lower, MPI_Aint extent) {
  MPI_Aint found[2];
  MPI_Type_get_extent(type, &found[0], &found[1]);
  REQUIRE(found[0] == lower && found[1] == extent);
  MPI_Type_free(&type);
}

static MPI_Datatype struct_of(MPI_Datatype one, MPI_Aint at, MPI_Datatype other, MPI_Aint then) {
  MPI_Datatype made;
  MPI_Type_create_struct(2, counts, (MPI_Aint[]){at, then}, (MPI_Datatype[]){one, other}, &made);
  return made;
}

static void datatypes(void) {
  MPI_Datatype type = struct_of(MPI_DOUBLE, 8, MPI_UB, 20);
  require_bounds(struct_of(MPI_INT, 0, type, 8), 0, 28);
  MPI_Type_commit(&type);
  MPI_Sendrecv(mine, 2, type, 0, 0, got, 2, type, 0, 0, MPI_COMM_SELF, IGNORE);
  REQUIRE(got[3] == mine[3] && got[4] == unset && got[5] == mine[5]);
  require_bounds(type, 8, 12);
  require_bounds(struct_of(MPI_LB, -3, MPI_DOUBLE, 0), -3, 11);
  refill();

  const int zero = 0, block = MPI_DISTRIBUTE_BLOCK, even = MPI_DISTRIBUTE_DFLT_DARG;
  MPI_Type_create_darray(1, 0, 1, &zero, &block, &even, counts, MPI_ORDER_C, MPI_INT, &type);
  require_bounds(type, 0, 0);
  MPI_Type_create_subarray(1, counts, &zero, rooms, MPI_ORDER_C, MPI_INT, &type);
  MPI_Bcast(mine, 0, type, 0, WORLD);
  require_bounds(type, 0, sizeof(int));
  MPI_Type_create_f90_integer(5, &type);
  MPI_Type_free(&type);
  REQUIRE(type == MPI_DATATYPE_NULL);

  int position = 0;
  MPI_Unpack(mine, 2 * sizeof(int), &position, got, room, MPI_INT, WORLD);
  REQUIRE(position == 2 * sizeof(int) && got[1] == mine[1] && got[2] == unset);
  MPI_Pack_external("EXTERNAL32", counts, 1, MPI_INT, got, sizeof got, &(MPI_Aint){0});
  REQUIRE(memcmp(got, "\0\0\0\1", 4) == 0);
  refill();
}

static void communicators(void) {
  MPI_Comm comm;
  MPI_Group all;
  int found, other, weighted;
  MPI_Comm_split(WORLD, rank == 0 ? 0 : -1, 0, &comm);
  MPI_Comm_size(comm, &found);
  REQUIRE(found == (rank == 0 ? 1 : size - 1));
  MPI_Comm both;
  MPI_Intercomm_create(comm, 0, WORLD, rank == 0, MPI_ANY_TAG, &both);
  MPI_Comm_remote_size(both, &other);
  REQUIRE(found + other == size);
  MPI_Comm_free(&both);
  MPI_Comm_free(&comm);

  MPI_Comm_group(WORLD, &all);
  MPI_Group_translate_ranks(all, 1, &(int){MPI_UNDEFINED}, all, &found);
  REQUIRE(found == MPI_UNDEFINED);
  MPI_Group_free(&all);

  MPI_Cart_create(WORLD, 2, (int[]){size, 1}, counts, 0, &comm);
  MPI_Cart_get(comm, 1, got, got + 2, got + 4);
  MPI_Cart_coords(comm, 1, 1, got + 6);
  REQUIRE(memcmp(got, (int[]){size, unset, 1, unset, rank, unset, 1, unset}, 8 * sizeof(int)) == 0);
  MPI_Comm_free(&comm);
  refill();

  const int nobody = MPI_PROC_NULL;
  MPI_Dist_graph_create_adjacent(WORLD, 1, &nobody, rooms, 0, NULL, MPI_UNWEIGHTED, MPI_INFO_NULL,
                                 0, &comm);
  MPI_Dist_graph_neighbors(comm, 1, &found, &other, 0, NULL, MPI_WEIGHTS_EMPTY);
  REQUIRE(found == MPI_PROC_NULL && other == room);
  MPI_Comm_free(&comm);
  MPI_Dist_graph_create(WORLD, 1, &rank, &(int){2}, (int[]){nobody, (rank + 1) % size},
                        MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
  MPI_Dist_graph_neighbors_count(comm, &found, &other, &weighted);
  REQUIRE(found == 1 && other == 1);
  MPI_Neighbor_allgather(mine, 1, MPI_INT, got, room, MPI_INT, comm);
  REQUIRE(got[0] == value((rank + size - 1) % size, 0) && got[1] == unset);
  MPI_Comm_free(&comm);
  refill();
}

static void windows(void) {
  const int next = (rank + 1) % size, before = (rank + size - 1) % size;
  MPI_Win window;
  MPI_Win_create(got, sizeof got, sizeof(int), MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(mine, 1, MPI_INT, next, 0, 1, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
  REQUIRE(got[0] == value(before, 0));
  MPI_Put(mine, 1, MPI_INT, next, 1, 1, MPI_INT, window);
  MPI_Win_free(&window);
  REQUIRE(got[1] == value(before, 0));

  double number = 1, old = 0;
  MPI_Win_create(&number, sizeof number, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
  MPI_Compare_and_swap(&(double){2.5}, &(double){1}, &old, MPI_DOUBLE, next, 0, window);
  MPI_Win_flush(rank, window);
  MPI_Win_free(&window);
  REQUIRE(old == 1 && number == 2.5);

  MPI_Aint addresses[most], address;
  MPI_Get_address(got, &address);
  MPI_Allgather(&address, 1, MPI_AINT, addresses, 1, MPI_AINT, WORLD);
  MPI_Win_create(MPI_BOTTOM, address + sizeof got, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_lock_all(0, window);
  MPI_Put(mine + 1, 1, MPI_INT, next, addresses[next], 1, MPI_INT, window);
  MPI_Win_free(&window);
  REQUIRE(got[0] == value(before, 1));

  MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
  MPI_Win_attach(window, got + 1, 2 * sizeof(int));
  MPI_Win_attach(window, got, 2 * sizeof(int));
  MPI_Win_detach(window, got + 1);
  MPI_Win_detach(window, mine);
  MPI_Win_fence(0, window);
  MPI_Put(mine + 2, 2, MPI_INT, next, addresses[next], 2, MPI_INT, window);
  MPI_Win_fence(0, window);
  REQUIRE(got[1] == value(before, 3));
  MPI_Win_free(&window);
  refill();

  MPI_Info hints;
  void* memory;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_minimum_memory_alignment", "24");
  MPI_Alloc_mem(8, hints, &memory);
  REQUIRE(memory != NULL);
  MPI_Free_mem(memory);
  MPI_Info_free(&hints);
}

static void files(void) {
  const int mode = MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE | (rank == 0 ? MPI_MODE_CREATE : 0);
  char name[4096];
  MPI_File file;
  snprintf(name, sizeof name, "%s/loose.dat", getenv("TEST_TMPDIR"));
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(WORLD, name, mode, MPI_INFO_NULL, &file);
  MPI_File_set_view(file, 0, MPI_DOUBLE, MPI_DOUBLE, "native", MPI_INFO_NULL);
  MPI_File_write_at_all(file, 2 * rank, mine, 3, MPI_INT, IGNORE);
  MPI_File_read_at(file, 2 * rank + 1, got, 1, MPI_INT, IGNORE);
  REQUIRE(got[0] == mine[2] && got[1] == unset);

  MPI_Aint extent;
  MPI_Datatype spaced = struct_of(MPI_INT, 0, MPI_UB, 16);
  MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
  MPI_File_get_type_extent(file, spaced, &extent);
  REQUIRE(extent == 16);
  MPI_Type_free(&spaced);
  MPI_File_close(&file);
}

/* Every rank sends several times the credit before any receives, and reuses its buffer. */
static void send_first(int polls) {
  enum { messages = 3000, words = 512 };
  static int data[messages][words];
  static MPI_Request requests[messages];
  const int next = (rank + 1) % size, before = (rank + size - 1) % size;
  for (int i = 0; i < messages; ++i) {
    int* const sent = data[polls ? i : 0];
    sent[0] = sent[words - 1] = i;
    if (polls) MPI_Isend(sent, words, MPI_INT, next, i % 3, WORLD, &requests[i]);
    if (!polls) MPI_Send(sent, words, MPI_INT, next, i % 3, WORLD);
  }
  for (int done = !polls; !done;) MPI_Testall(messages, requests, &done, MPI_STATUSES_IGNORE);
  memset(data, 0, sizeof data);
  MPI_Barrier(WORLD);
  for (int i = 0; i < messages; ++i) {
    MPI_Recv(data[0], words, MPI_INT, before, MPI_ANY_TAG, WORLD, IGNORE);
    REQUIRE(data[0][0] == i && data[0][words - 1] == i);
  }
}

/* Rank 1 first computes, and then takes rank 0's flood slowly, with waits for rank 2 in between.
   It prints how many messages had been sent by then. */
static void flood_slow_receiver(void) {
  enum { messages = 4000, rounds = 12, report = 1 };
  static char data[1024];
  int sent = 0;
  if (rank == 0) {
    for (int asked = 0; sent < messages; ++sent) {
      MPI_Send(data, sizeof data, MPI_CHAR, 1, 0, WORLD);
      if (!asked) MPI_Iprobe(1, report, WORLD, &asked, IGNORE);
      if (asked == 1) printf("%d\n", sent), asked = 2;
    }
    MPI_Recv(data, 0, MPI_CHAR, 1, report, WORLD, IGNORE);
  }
  if (rank == 1) usleep(700000);
  for (int i = 0; rank != 0 && i < rounds; ++i) {
    if (rank == 1) MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, WORLD, IGNORE);
    if (rank == 1) MPI_Ssend(data, 0, MPI_CHAR, 2, 0, WORLD);
    if (rank == 2) usleep(60000), MPI_Recv(data, 0, MPI_CHAR, 1, 0, WORLD, IGNORE);
  }
  if (rank != 1) return;
  MPI_Send(data, 0, MPI_CHAR, 0, report, WORLD);
  for (int i = rounds; i < messages; ++i)
    MPI_Recv(data, sizeof data, MPI_CHAR, 0, 0, WORLD, IGNORE);
}

static void play(void) {
  refill();
  SCENE(calls) {
    one_buffer_twice();
    spare_room();
    empty_collectives();
    bytes_as_numbers();
    datatypes();
    communicators();
    windows();
    files();
  }
  SCENE(uneven) uneven_room();
  SCENE(repeated) {
    for (int i = 0; i < 3; ++i) bytes_as_numbers();
  }
  SCENE(sends_first) send_first(0);
  SCENE(polls_first) send_first(1);
  SCENE(slow_receiver) flood_slow_receiver();
}

int main(int argc, char** argv) { return run_scene(argc, argv); }
