// The operations of the matrix. Each may use `count` elements for every rank on both sides.
#pragma once

#include <mpi.h>

#include <vector>

namespace matrix {

struct side {
  char* data;
  MPI_Datatype type;  ///< Of `ints_per_element` ints.
};

inline constexpr int ints_per_element = 12;

struct arguments {
  side in, out;
  int count;
  MPI_Aint room;  ///< Bytes of memory on each side.
  int rank, size;
  MPI_Win window;         ///< Over the memory of `out`.
  MPI_Win dynamic;        ///< It has that memory attached.
  MPI_Aint next_address;  ///< Of that memory in the next rank.
  MPI_Comm ring;          ///< Periodic, in one dimension.
  MPI_File file;

  [[nodiscard]] int next() const { return (rank + 1) % size; }
  [[nodiscard]] int previous() const { return (rank + size - 1) % size; }
  [[nodiscard]] int ints() const { return count * ints_per_element; }
  [[nodiscard]] int packed_bytes() const { return ints() * static_cast<int>(sizeof(int)); }
  [[nodiscard]] std::vector<int> counts() const { return std::vector<int>(size, count); }
  /// The ranks' blocks in reverse.
  [[nodiscard]] std::vector<int> places() const {
    std::vector<int> made(size);
    for (int each = 0; each < size; ++each) made[each] = (size - 1 - each) * count;
    return made;
  }
};

#define IN a.in.data, a.count, a.in.type
#define OUT a.out.data, a.count, a.out.type
#define BOTH a.in.data, a.out.data, a.count, a.out.type
#define TARGET a.next(), 0, a.count, a.out.type
#define WORLD MPI_COMM_WORLD

using args = const arguments&;

template <class Send>
void round_the_ring(args a, Send send) {
  MPI_Request receiving = MPI_REQUEST_NULL;
  MPI_Irecv(OUT, a.previous(), 0, WORLD, &receiving);
  MPI_Barrier(WORLD);
  send(IN, a.next(), 0, WORLD);
  MPI_Wait(&receiving, MPI_STATUS_IGNORE);
}

inline void send_before_receive(args a) {
  MPI_Request sending = MPI_REQUEST_NULL;
  MPI_Isend(IN, a.next(), 0, WORLD, &sending);
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Mprobe(a.previous(), 0, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(OUT, &message, MPI_STATUS_IGNORE);
  MPI_Wait(&sending, MPI_STATUS_IGNORE);
}

inline void run_twice(std::vector<MPI_Request> requests) {
  const int count = static_cast<int>(requests.size());
  for (int run = 0; run < 2; ++run) {
    MPI_Startall(count, requests.data());
    MPI_Waitall(count, requests.data(), MPI_STATUSES_IGNORE);
  }
  for (MPI_Request& each : requests) MPI_Request_free(&each);
}

inline void persistent_twice(args a) {
  std::vector<MPI_Request> both(2);
  MPI_Send_init(IN, a.next(), 0, WORLD, &both[0]);
  MPI_Recv_init(OUT, a.previous(), 0, WORLD, &both[1]);
  run_twice(both);
}

/// Calls a function whose last argument is the request that it makes.
template <class Function, class... Arguments>
MPI_Request request_of(Function function, Arguments... given) {
  MPI_Request made = MPI_REQUEST_NULL;
  function(given..., &made);
  return made;
}

#define NONBLOCKING(...) [](args a) { wait_for(request_of(__VA_ARGS__)); }
#define PERSISTENT(...) [](args a) { run_twice({request_of(__VA_ARGS__, MPI_INFO_NULL)}); }

inline void wait_for(MPI_Request request) { MPI_Wait(&request, MPI_STATUS_IGNORE); }

/// The receiver has one partition. The sender's are its elements, or else thirds of them.
inline void partitioned(args a, bool in_thirds) {
  const int parts = in_thirds ? 3 : 2;
  std::vector<MPI_Request> both{
      request_of(MPI_Psend_init, a.in.data, parts, in_thirds ? a.ints() / 3 : a.count,
                 in_thirds ? MPI_INT : a.in.type, a.next(), 0, WORLD, MPI_INFO_NULL),
      request_of(MPI_Precv_init, a.out.data, 1, in_thirds ? a.count : 2 * a.count, a.out.type,
                 a.previous(), 0, WORLD, MPI_INFO_NULL)};
  MPI_Startall(2, both.data());
  for (int part = parts; part-- != 0;) MPI_Pready(part, both[0]);
  MPI_Waitall(2, both.data(), MPI_STATUSES_IGNORE);
  for (MPI_Request& each : both) MPI_Request_free(&each);
}

/// Ranks' data is interleaved in the file. Each writes its own, and reads the next rank's.
template <class Write, class Read>
void through_file(args a, const char* representation, Write write, Read read) {
  const auto view_of = [&](int rank) {
    constexpr int run = 50;
    MPI_Datatype block{}, spaced{};
    MPI_Type_contiguous(run, MPI_INT, &block);
    MPI_Type_create_resized(block, 0, MPI_Aint{run} * a.size * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(a.file, MPI_Offset{run} * rank * sizeof(int), MPI_INT, spaced, representation,
                      MPI_INFO_NULL);
    MPI_Type_free(&block);
    MPI_Type_free(&spaced);
  };
  MPI_File_set_size(a.file, 0);
  view_of(a.rank);
  write(a.file, 0, IN, MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);
  view_of(a.next());
  read(a.file, 0, OUT, MPI_STATUS_IGNORE);
  MPI_Barrier(WORLD);
}

/// A blocking access to a file, made of a nonblocking one.
template <class Start>
auto waiting_for(Start start) {
  return [=](MPI_File file, MPI_Offset at, char* data, int count, MPI_Datatype type, MPI_Status*) {
    wait_for(request_of(start, file, at, data, count, type));
  };
}

/// A representation whose functions read and write the program's memory on the host.
inline void register_packed_representation() {
  static constexpr auto touch = [](void* data) {
    [[maybe_unused]] const char within_every_layout = static_cast<volatile char*>(data)[20];
  };
  constexpr auto read = [](void* data, MPI_Datatype type, int ints, void* in_file, MPI_Offset,
                           void*) {
    int at = 0;
    touch(data);
    return MPI_Unpack(in_file, ints * 4, &at, data, ints / ints_per_element, type, MPI_COMM_SELF);
  };
  constexpr auto write = [](void* data, MPI_Datatype type, int ints, void* in_file, MPI_Offset,
                            void*) {
    int at = 0;
    touch(data);
    return MPI_Pack(data, ints / ints_per_element, type, in_file, ints * 4, &at, MPI_COMM_SELF);
  };
  constexpr auto extent = [](MPI_Datatype, MPI_Aint* size, void*) {
    *size = sizeof(int);
    return 0;
  };
  MPI_Register_datarep("packed", read, write, extent, nullptr);
}

inline void buffered_send(args a) {
  MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
  round_the_ring(a, MPI_Bsend);
  void* memory = nullptr;
  int size = 0;
  MPI_Buffer_detach(&memory, &size);
}

inline void pack(args a, bool external) {
  int position = 3;
  MPI_Aint wide = 3;
  if (external) MPI_Pack_external("external32", IN, a.out.data, a.room, &wide);
  if (!external) MPI_Pack(IN, a.out.data, static_cast<int>(a.room), &position, WORLD);
}

inline void unpack(args a, bool external) {
  int position = 3;
  MPI_Aint wide = 3;
  if (external) MPI_Unpack_external("external32", a.in.data, a.room, &wide, OUT);
  if (!external) MPI_Unpack(a.in.data, static_cast<int>(a.room), &position, OUT, WORLD);
}

/// It does not commute, and reads its operands on the host.
inline void user_allreduce(args a) {
  MPI_Op operation = MPI_OP_NULL;
  MPI_Op_create(
      [](void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
        auto* right = static_cast<unsigned*>(inout);
        for (int i = 0; i < *count; ++i) right[i] += 3 * static_cast<unsigned*>(in)[i];
      },
      0, &operation);
  MPI_Allreduce(a.in.data, a.out.data, a.ints(), MPI_UNSIGNED, operation, WORLD);
  MPI_Op_free(&operation);
}

template <class Access>
void in_epoch(args a, MPI_Win window, Access access) {
  MPI_Barrier(WORLD);
  MPI_Win_lock(MPI_LOCK_SHARED, a.next(), 0, window);
  access();
  MPI_Win_unlock(a.next(), window);
  MPI_Barrier(WORLD);
}

/// The origin is the device's, and the target is host memory that local ranks map.
inline void through_allocated_window(args a) {
  char* base = nullptr;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(a.room, 1, MPI_INFO_NULL, WORLD, &base, &window);
  in_epoch(a, window, [&] { MPI_Put(IN, TARGET, window); });
  in_epoch(a, window, [&] { MPI_Accumulate(IN, TARGET, MPI_SUM, window); });
  in_epoch(a, window, [&] { MPI_Get(OUT, TARGET, window); });
  MPI_Win_free(&window);
}

struct operation {
  const char* name;
  void (*run)(args a);
  bool needs_windows = false;
};

// clang-format off
inline const std::vector<operation> operations{
  {"send", [](args a) { round_the_ring(a, MPI_Send); }},
  {"synchronous send", [](args a) { round_the_ring(a, MPI_Ssend); }},
  {"ready send", [](args a) { round_the_ring(a, MPI_Rsend); }},
  {"buffered send", buffered_send},
  {"send before the receive", send_before_receive},
  {"persistent send", persistent_twice},
  {"partitioned send", [](args a) { partitioned(a, false); }},
  {"partitions that split elements", [](args a) { partitioned(a, true); }},
  {"send to self", [](args a) {
     MPI_Sendrecv(IN, a.rank, 0, OUT, a.rank, 0, WORLD, MPI_STATUS_IGNORE); }},
  {"sendrecv_replace", [](args a) {
     MPI_Sendrecv_replace(OUT, a.next(), 0, a.previous(), 0, WORLD, MPI_STATUS_IGNORE); }},
  {"pack", [](args a) { pack(a, false); }},
  {"unpack", [](args a) { unpack(a, false); }},
  {"pack external32", [](args a) { pack(a, true); }},
  {"unpack external32", [](args a) { unpack(a, true); }},
  {"bcast", [](args a) { MPI_Bcast(OUT, a.size - 1, WORLD); }},
  {"gather", [](args a) { MPI_Gather(IN, OUT, 0, WORLD); }},
  {"scatter", [](args a) { MPI_Scatter(IN, OUT, a.size - 1, WORLD); }},
  {"allgather", [](args a) { MPI_Allgather(IN, OUT, WORLD); }},
  {"allgatherv", [](args a) {
     MPI_Allgatherv(IN, a.out.data, a.counts().data(), a.places().data(), a.out.type, WORLD); }},
  {"alltoall", [](args a) { MPI_Alltoall(IN, OUT, WORLD); }},
  {"alltoall in place", [](args a) { MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, OUT, WORLD); }},
  {"reduce", [](args a) { MPI_Reduce(BOTH, MPI_SUM, a.size - 1, WORLD); }},
  {"allreduce", [](args a) { MPI_Allreduce(BOTH, MPI_SUM, WORLD); }},
  {"allreduce in place", [](args a) { MPI_Allreduce(MPI_IN_PLACE, OUT, MPI_BXOR, WORLD); }},
  {"allreduce by a user's operation", user_allreduce},
  {"iallreduce", NONBLOCKING(MPI_Iallreduce, BOTH, MPI_MAX, WORLD)},
  {"ibcast", NONBLOCKING(MPI_Ibcast, OUT, 0, WORLD)},
  {"ialltoall", NONBLOCKING(MPI_Ialltoall, IN, OUT, WORLD)},
  {"persistent allreduce", PERSISTENT(MPI_Allreduce_init, MPI_IN_PLACE, OUT, MPI_SUM, WORLD)},
  {"persistent allgather", PERSISTENT(MPI_Allgather_init, IN, OUT, WORLD)},
  {"neighbor_allgather", [](args a) { MPI_Neighbor_allgather(IN, OUT, a.ring); }},
  {"ineighbor_alltoall", NONBLOCKING(MPI_Ineighbor_alltoall, IN, OUT, a.ring)},
  {"persistent neighbor_alltoall", PERSISTENT(MPI_Neighbor_alltoall_init, IN, OUT, a.ring)},
  {"reduce_scatter_block", [](args a) { MPI_Reduce_scatter_block(BOTH, MPI_MIN, WORLD); }},
  {"scan", [](args a) { MPI_Scan(BOTH, MPI_PROD, WORLD); }},
  {"exscan", [](args a) { MPI_Exscan(BOTH, MPI_SUM, WORLD); }},
  {"reduce_local", [](args a) { MPI_Reduce_local(BOTH, MPI_SUM); }},
  {"put", [](args a) { in_epoch(a, a.window, [&] { MPI_Put(IN, TARGET, a.window); }); }, true},
  {"get", [](args a) { in_epoch(a, a.window, [&] { MPI_Get(IN, TARGET, a.window); }); }, true},
  {"accumulate", [](args a) {
     in_epoch(a, a.window, [&] { MPI_Accumulate(IN, TARGET, MPI_SUM, a.window); }); }, true},
  {"get_accumulate", [](args a) { in_epoch(a, a.window, [&] {
     MPI_Get_accumulate(IN, a.in.data + a.room - a.packed_bytes(), a.ints(), MPI_INT, TARGET,
                        MPI_BXOR, a.window); }); }, true},
  {"compare_and_swap", [](args a) { in_epoch(a, a.window, [&] {
     MPI_Fetch_and_op(a.in.data, a.in.data + 4, MPI_INT, a.next(), 0, MPI_REPLACE, a.window);
     MPI_Win_flush(a.next(), a.window);
     MPI_Compare_and_swap(a.in.data + 8, a.in.data, a.in.data + 12, MPI_INT, a.next(), 0,
                          a.window); }); }, true},
  {"put to a dynamic window", [](args a) { in_epoch(a, a.dynamic, [&] {
     MPI_Put(IN, a.next(), a.next_address, a.count, a.out.type, a.dynamic); }); }, true},
  {"accesses to an allocated window", through_allocated_window},
  {"file", [](args a) { through_file(a, "native", MPI_File_write_at, MPI_File_read_at); }},
  {"collective file", [](args a) {
     through_file(a, "native", MPI_File_write_at_all, MPI_File_read_at_all); }},
  {"nonblocking file", [](args a) { through_file(
     a, "native", waiting_for(MPI_File_iwrite_at), waiting_for(MPI_File_iread_at_all)); }},
  {"external32 file", [](args a) {
     through_file(a, "external32", waiting_for(MPI_File_iwrite_at_all), MPI_File_read_at); }},
  {"file in a user's representation", [](args a) {
     through_file(a, "packed", MPI_File_write_at, MPI_File_read_at_all); }},
};
// clang-format on

}  // namespace matrix
