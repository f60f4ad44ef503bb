/* Programs that MPIXX_CHECK must stop, and some that look like them and are correct. */
#include "test/debug/scene.h"

static int data[1 << 16], room[1 << 16];

/* One of each type, in memory that has a gap between them. */
static MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second) {
  MPI_Datatype made;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 16}, (MPI_Datatype[]){first, second},
                         &made);
  MPI_Type_commit(&made);
  return made;
}

static void pass(int count, MPI_Datatype sent, int capacity, MPI_Datatype taken) {
  if (rank == 0) MPI_Send(data, count, sent, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(room, capacity, taken, 0, 0, WORLD, IGNORE);
}

static void messages(void) {
  const int other = 1 - rank;
  MPI_Request requests[2];
  SCENE(large_floats_as_ints) pass(1 << 16, MPI_FLOAT, 1 << 16, MPI_INT);
  SCENE(swapped_members) pass(3, pair_of(MPI_INT, MPI_DOUBLE), 3, pair_of(MPI_DOUBLE, MPI_INT));
  SCENE(exchanged_types)
  MPI_Sendrecv(data, 1, MPI_INT, other, 0, room, 1, MPI_FLOAT, other, 0, WORLD, IGNORE);
  SCENE(synchronous_type) {
    if (rank == 0) MPI_Ssend(data, 1, MPI_INT, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(room, 1, MPI_FLOAT, 0, 0, WORLD, IGNORE);
  }
  SCENE(nonblocking_synchronous_type) {
    MPI_Issend(data, 1, MPI_INT, other, 0, WORLD, &requests[0]);
    MPI_Recv(room, 1, MPI_FLOAT, other, 0, WORLD, IGNORE);
  }
  /* Only some of these get a receipt, and there are too many for all to leave at once. */
  SCENE(right_modes_on_one_tag) {
    enum { SENDS = 1500 };
    static MPI_Request sends[SENDS];
    unsigned seed = 8;
    for (int i = 0; i < SENDS; ++i) {
      const int count = rand_r(&seed) % 8 == 0 ? 1 << rand_r(&seed) % 17 : 1;
      (i % 5 == 0 ? MPI_Issend : MPI_Isend)(data, count, MPI_INT, other, 0, WORLD, &sends[i]);
    }
    for (int i = 0; i < SENDS; ++i) {
      int next_is_done = 0;
      MPI_Barrier(WORLD);
      MPI_Request_get_status(sends[i], &next_is_done, IGNORE);
      REQUIRE(!next_is_done);
      MPI_Barrier(WORLD);
      MPI_Recv(room, 1 << 16, MPI_INT, other, 0, WORLD, IGNORE);
      MPI_Wait(&sends[i], IGNORE);
    }
  }
  SCENE(overlap_with_an_inner_receive) {
    MPI_Request three[3];
    for (int i = 0; i < 3; ++i) MPI_Irecv(room + 10 * i, 10, MPI_INT, other, i, WORLD, &three[i]);
    MPI_Send(room + 19, 1, MPI_INT, other, 0, WORLD);
  }
  SCENE(buffered_type) {
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(data, 1, MPI_INT, other, 0, WORLD);
    MPI_Barrier(WORLD);
    MPI_Recv(room, 1, MPI_FLOAT, other, 0, WORLD, IGNORE);
  }
  SCENE(both_send_first) {
    MPI_Send(data, 1, MPI_INT, other, 0, WORLD);
    MPI_Recv(room, 1, MPI_INT, other, 0, WORLD, IGNORE);
  }
  SCENE(changed_in_second_run) {
    MPI_Send_init(data, 1 << 16, MPI_INT, other, 0, WORLD, &requests[0]); /* persistent */
    for (int run = 0; run < 2; ++run) {
      data[0] = run;
      MPI_Start(&requests[0]);
      data[31234] = run;
      MPI_Recv(room, 1 << 16, MPI_INT, other, 0, WORLD, IGNORE);
      MPI_Wait(&requests[0], IGNORE);
      MPI_Barrier(WORLD);
    }
  }
  SCENE(overlapping_receives) {
    MPI_Irecv(room, 10, MPI_INT, other, 0, WORLD, &requests[0]);
    MPI_Irecv(room + 9, 10, MPI_INT, other, 0, WORLD, &requests[1]);
  }
  SCENE(send_from_pending_receive) {
    MPI_Irecv(room, 1, MPI_INT, other, 0, WORLD, &requests[0]);
    MPI_Send(room, 1, MPI_INT, other, 0, WORLD);
  }
  SCENE(overlap_in_one_call)
  MPI_Sendrecv(room, 10, MPI_INT, other, 0, room + 9, 10, MPI_INT, other, 0, WORLD, IGNORE);
  SCENE(overlap_out_of_order) {
    MPI_Irecv(room + 100, 10, MPI_INT, other, 0, WORLD, &requests[0]);
    MPI_Irecv(room + 500, 10, MPI_INT, other, 0, WORLD, &requests[1]);
    MPI_Irecv(room, 101, MPI_INT, other, 0, WORLD, &requests[0]);
  }
  SCENE(right_matched_probe) {
    MPI_Message first;
    if (rank == 0) {
      MPI_Isend(data, 1, MPI_INT, 1, 0, WORLD, &requests[0]);
      for (int tag = 0; tag < 2; ++tag) MPI_Send(data, 1, MPI_INT, 1, tag, WORLD);
      MPI_Wait(&requests[0], IGNORE);
    } else {
      MPI_Mprobe(0, 0, WORLD, &first, IGNORE);
      for (int tag = 0; tag < 2; ++tag) MPI_Recv(room, 1, MPI_INT, 0, tag, WORLD, IGNORE);
      MPI_Mrecv(room, 1, MPI_INT, &first, IGNORE);
    }
  }
  SCENE(right_cancel) {
    MPI_Isend(data, 1, MPI_INT, other, 0, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], IGNORE);
  }
  SCENE(right_predefined_handles) {
    MPI_Datatype real;
    for (int i = 0; i < 2; ++i) MPI_Type_create_f90_real(5, 5, &real);
    MPI_Type_create_f90_integer(5, &real);
  }
  SCENE(leaked_request) MPI_Ibarrier(WORLD, &requests[0]); /* leaked */
  SCENE(never_received) {
    MPI_Isend(data, 1, MPI_INT, other, 7, WORLD, &requests[0]);
    MPI_Request_free(&requests[0]);
  }
  SCENE(leaked_handles) {
    MPI_Comm copy;
    MPI_Comm_dup(WORLD, &copy);
    pair_of(MPI_INT, MPI_INT);
    pair_of(MPI_INT, MPI_INT);
  }
  SCENE(right_messages) {
    MPI_Datatype mixed = pair_of(MPI_DOUBLE, MPI_INT), column;
    pass(500, mixed, 600, MPI_DOUBLE_INT);
    pass(1, MPI_DOUBLE, 1, mixed);
    pass(6, MPI_INT, 3, MPI_2INT);
    pass(1, MPI_INT, 1, MPI_INT32_T);
    pass(8, MPI_PACKED, 1, MPI_DOUBLE);
    pass(0, MPI_INT, 1, MPI_DOUBLE);
    MPI_Type_vector(100, 1, 2, MPI_INT, &column);
    MPI_Type_commit(&column);
    for (int i = 0; i < 2; ++i) MPI_Irecv(room + i, 1, column, other, 0, WORLD, &requests[i]);
    MPI_Recv(room, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, IGNORE);
    for (int i = 0; i < 2; ++i) MPI_Send(data, 100, MPI_INT, other, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; ++i) MPI_Irecv(room, 1, MPI_INT, other, 0, WORLD, &requests[i]);
    for (int i = 0; i < 2; ++i) MPI_Send(data, 1, MPI_INT, other, 0, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    /* The wait after a cancel needs no receiver, whether or not the message can be taken back. */
    MPI_Status status;
    int cancelled;
    MPI_Isend(data, 1, MPI_INT, rank, 0, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], &status);
    MPI_Test_cancelled(&status, &cancelled);
    if (!cancelled) MPI_Recv(room, 1, MPI_INT, rank, 0, WORLD, IGNORE);
    MPI_Type_free(&mixed);
    MPI_Type_free(&column);
  }
}

static void collectives(void) {
  MPI_Request request;
  SCENE(different_roots) MPI_Bcast(data, 1, MPI_INT, rank, WORLD); /* roots */
  SCENE(different_counts) MPI_Reduce(data, room, rank, MPI_INT, MPI_SUM, 0, WORLD);
  SCENE(different_types) MPI_Bcast(data, 1, rank ? MPI_INT : MPI_FLOAT, 0, WORLD);
  SCENE(gather_of_nothing) MPI_Gather(data, rank == 0, MPI_INT, room, 1, MPI_INT, 0, WORLD);
  /* Frequent calls go through shared memory, which compares no types. */
  SCENE(different_types_much_later) {
    for (int i = 0; i < 300; ++i) MPI_Allreduce(data, room, 1, MPI_INT, MPI_SUM, WORLD);
    MPI_Allreduce(data, room, 1, rank ? MPI_INT : MPI_FLOAT, MPI_SUM, WORLD);
  }
  SCENE(own_block_differs) MPI_Allgather(data, 1, MPI_INT, room, 1, MPI_FLOAT, WORLD);
  SCENE(different_forms) {
    if (rank == 0) MPI_Barrier(WORLD);
    MPI_Ibarrier(WORLD, &request);
    MPI_Wait(&request, IGNORE);
  }
  SCENE(skipped_collective) if (rank == 0) MPI_Bcast(data, 1, MPI_INT, 0, WORLD);
  SCENE(changed_in_broadcast) {
    MPI_Ibcast(data, 1, MPI_INT, 0, WORLD, &request);
    if (rank == 0) data[0] = 1;
    MPI_Wait(&request, IGNORE);
  }
  SCENE(changed_in_reduction) {
    MPI_Iallreduce(data, room, 4, MPI_INT, MPI_SUM, WORLD, &request);
    data[3] = 1;
    MPI_Wait(&request, IGNORE);
  }
}

/* Rank 0 is one group, and the others are the other. */
static void between_groups(void) {
  MPI_Comm half, both;
  MPI_Comm_split(WORLD, rank != 0, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, &both);
  SCENE(inter_operations)
  MPI_Allreduce(data, room, 1, MPI_INT, rank == 0 ? MPI_SUM : MPI_MAX, both);
  SCENE(inter_types) MPI_Bcast(data, 1, rank ? MPI_INT : MPI_FLOAT, rank ? 0 : MPI_ROOT, both);
  SCENE(inter_right) {
    const int root = rank == 0 ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Bcast(data, rank == 1 ? 0 : 3, MPI_INT, root, both);
    MPI_Reduce(data, room, 2, MPI_INT, rank == 1 ? MPI_OP_NULL : MPI_SUM, root, both);
    MPI_Allgather(data, 1, rank ? MPI_INT : MPI_DOUBLE, room, 1, rank ? MPI_DOUBLE : MPI_INT, both);
    MPI_Reduce_scatter_block(data, room, rank ? 1 : 2, MPI_INT, MPI_SUM, both);
  }
  MPI_Comm_free(&both);
  MPI_Comm_free(&half);
}

static void windows(void) {
  MPI_Win window;
  MPI_Win_create(room, sizeof room, sizeof(int), MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  SCENE(window_two_puts) MPI_Put(data, 2, MPI_INT, 0, rank, 2, MPI_INT, window);
  SCENE(window_types) MPI_Get(data, 1, MPI_INT, 0, 0, 1, MPI_FLOAT, window);
  SCENE(window_origin_changed) {
    MPI_Put(data, 1, MPI_INT, 0, rank, 1, MPI_INT, window);
    data[0] = 1;
  }
  SCENE(window_unflushed) {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Get(data + 1, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
  }
  SCENE(window_started) {
    MPI_Group all;
    MPI_Win_get_group(window, &all);
    MPI_Win_post(all, 0, window);
    MPI_Win_start(all, 0, window);
    if (rank == 0) MPI_Get(data, 1, MPI_INT, 1, 5, 1, MPI_INT, window);
    if (rank == 1) MPI_Accumulate(data, 1, MPI_INT, 1, 5, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
  }
  SCENE(window_right) {
    for (int epoch = 0; epoch < 50; ++epoch) {
      MPI_Put(data, 1, MPI_INT, 0, (rank + epoch) % size, 1, MPI_INT, window);
      MPI_Accumulate(data, 1, MPI_INT, 0, 10, 1, MPI_INT, MPI_SUM, window);
      MPI_Get(data + 1, 1, MPI_INT, 0, 11, 1, MPI_INT, window);
      MPI_Win_fence(0, window);
    }
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get(data, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_flush_local(0, window);
    MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_flush(0, window);
    MPI_Get(data, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
  }
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static void play(void) {
  messages();
  collectives();
  if (strncmp(wanted_scene, "inter", 5) == 0) between_groups();
  if (strncmp(wanted_scene, "window", 6) == 0) windows();
}

int main(int argc, char** argv) { return run_scene(argc, argv); }
