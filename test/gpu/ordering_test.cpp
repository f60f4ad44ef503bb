// What the library waits for and what it does not: the program's cudaMemset and cudaMemcpy, its
// other work, and the compiling of kernels. Each test has a new context, since waits happen once.
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "test/gpu/support.hpp"

namespace {

[[maybe_unused]] const int chosen_level = thread_level = MPI_THREAD_MULTIPLE;

gpu new_context(int number = 0, unsigned stream_flags = CU_STREAM_NON_BLOCKING) {
  MPI_Barrier(MPI_COMM_WORLD);
  DRIVER(cuInit, 0);
  DRIVER(cuDevicePrimaryCtxReset, number);
  return gpu{number, stream_flags};
}

enum class way : std::uint8_t { set, set_per_thread, set_in_other_thread, from_host, from_device };

/// Sets memory to one value with a call that may return early.
class filler {
 public:
  filler(const gpu& device, way chosen, int size)
      : device_{device}, way_{chosen}, size_(size), source_{device, kind::device, size_} {}

  void operator()(const memory& data, int value) const {
    const auto set_per_thread = [&] {
      DRIVER(cuCtxPushCurrent, device_.context);
      reinterpret_cast<decltype(&cuMemsetD8)>(program::driver_function("cuMemsetD8_v2_ptds"))(
          data.address(), value, size_);
      CUcontext popped = nullptr;
      DRIVER(cuCtxPopCurrent, &popped);
    };
    if (way_ == way::set) DRIVER(cuMemsetD8, data.address(), value, size_);
    if (way_ == way::set_per_thread) set_per_thread();
    if (way_ == way::set_in_other_thread) std::thread{set_per_thread}.join();
    if (way_ == way::from_host) data.write_in_default_stream(bytes(size_, value));
    if (way_ == way::from_device) {
      DRIVER(cuMemsetD8, source_.address(), value, size_);
      DRIVER(cuMemcpy, data.address(), source_.address(), size_);
    }
  }

 private:
  const gpu& device_;
  way way_;
  std::size_t size_;
  memory source_;
};

way any_way() {
  return GENERATE(way::set, way::set_per_thread, way::set_in_other_thread, way::from_host,
                  way::from_device);
}

kind any_kind() { return GENERATE(kind::device, kind::managed, kind::pool); }

/// What memory holds once every call that returned early is done.
bytes final_content(const memory& data) {
  DRIVER(cuMemcpyAsync, data.address(), data.address(), 0, CU_STREAM_LEGACY);
  DRIVER(cuStreamSynchronize, CU_STREAM_LEGACY);
  return data.read();
}

void while_compiling(void (*action)()) {
  reinterpret_cast<void (*)(void (*)())>(program::driver_function("double_while_compiling"))(
      action);
}

constexpr int over_eager_limit = 100'000;

}  // namespace

TEST_CASE("the double returns early from the calls that may") {
  const gpu device = new_context();
  const filler fill{device, any_way(), 8};
  const memory data{device, any_kind(), bytes(8, 1)};
  fill(data, 2);
  CHECK(data.read() == bytes(8, 1));
  CHECK(final_content(data) == bytes(8, 2));
}

TEST_CASE(
    "a send comes after the call that filled it, and a receive after the one that cleared it") {
  const int size = GENERATE(8, over_eager_limit);
  const gpu device = new_context();
  const filler fill{device, any_way(), size};
  const memory data{device, any_kind(), bytes(size)};
  for (const int value : {1, 2}) {
    fill(data, rank == 0 ? value : 0);
    if (rank == 0) MPI_Send(data.data(), size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(data.data(), size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(final_content(data) == bytes(size, value));
  }
}

TEST_CASE("a receive comes after a copy that reads its buffer") {
  const gpu device = new_context();
  const memory data{device, any_kind(), bytes(8, 1)};
  const memory saved{device, kind::device, 8};
  DRIVER(cuMemcpy, saved.address(), data.address(), 8);
  exchange(bytes(8, 2).data(), data.data(), 8);
  CHECK(final_content(saved) == bytes(8, 1));
}

TEST_CASE("each start of a request comes after the calls before it") {
  constexpr int size = over_eager_limit;
  const int form = GENERATE(0, 1, 2);
  const gpu device = new_context();
  const filler fill{device, GENERATE(way::set, way::set_per_thread), size};
  const memory data{device, any_kind(), bytes(size)};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm world = MPI_COMM_WORLD;
  if (form == 0) {
    if (rank == 0) MPI_Send_init(data.data(), size, MPI_BYTE, 1, 0, world, &request);
    if (rank == 1) MPI_Recv_init(data.data(), size, MPI_BYTE, 0, 0, world, &request);
  } else if (form == 1) {
    MPI_Bcast_init(data.data(), size, MPI_BYTE, 0, world, MPI_INFO_NULL, &request);
  } else if (rank == 0) {
    MPI_Psend_init(data.data(), 1, size, MPI_BYTE, 1, 0, world, MPI_INFO_NULL, &request);
  } else {
    MPI_Precv_init(data.data(), 1, size, MPI_BYTE, 0, 0, world, MPI_INFO_NULL, &request);
  }
  const bool marks_ready = form == 2 && rank == 0;
  for (const int value : {1, 2, 3}) {
    if (marks_ready) MPI_Start(&request);
    fill(data, rank == 0 ? value : 0);
    marks_ready ? MPI_Pready(0, request) : MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(final_content(data) == bytes(size, value));
  }
  MPI_Request_free(&request);
}

TEST_CASE("an access comes after the target's calls on its window") {
  const gpu device = new_context();
  const filler fill{device, any_way(), 8};
  const memory exposed{device, any_kind(), bytes(8)};
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(exposed.data(), 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  for (const int value : {1, 2}) {
    fill(exposed, value);
    MPI_Barrier(MPI_COMM_WORLD);
    const bytes added(8, 10);
    bytes before(8);
    MPI_Win_lock(MPI_LOCK_SHARED, other, 0, window);
    MPI_Get_accumulate(added.data(), 8, MPI_UINT8_T, before.data(), 8, MPI_UINT8_T, other, 0, 8,
                       MPI_UINT8_T, MPI_SUM, window);
    MPI_Win_unlock(other, window);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(before == bytes(8, value));
    CHECK(final_content(exposed) == bytes(8, value + 10));
  }
  MPI_Win_free(&window);
}

TEST_CASE("every allocation that absolute addresses join is waited for") {
  const gpu device = new_context();
  const memory first{device, kind::device, bytes(8)};
  const memory second{device, any_kind(), bytes(8)};
  const std::array<MPI_Aint, 2> addresses{MPI_Aint(first.address()), MPI_Aint(second.address())};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_hindexed_block(2, 8, addresses.data(), MPI_BYTE, &type);
  MPI_Type_commit(&type);
  for (const memory* each : {&first, &second}) DRIVER(cuMemsetD8, each->address(), 5, 8);
  bytes out(16);
  MPI_Sendrecv(MPI_BOTTOM, 1, type, other, 0, out.data(), 16, MPI_BYTE, other, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  CHECK(out == bytes(16, 5));
  MPI_Type_free(&type);
}

TEST_CASE("a call from another device's context is waited for") {
  const gpu owner = new_context(0);
  const memory data{owner, any_kind(), bytes(8)};
  const gpu current = new_context(1);
  for (const int value : {1, 2}) {
    DRIVER(cuMemsetD8, data.address(), value, 8);
    bytes out(8);
    exchange(data.data(), out.data(), 8);
    CHECK(out == bytes(8, value));
  }
}

TEST_CASE("a call is waited for while a blocking stream is being captured") {
  const gpu device = new_context(0, CU_STREAM_DEFAULT);
  const filler fill{device, GENERATE(way::set, way::set_per_thread), 8};
  const memory data{device, any_kind(), bytes(8)};
  fill(data, 3);
  bytes out(8);
  {
    const capturing graph{device.stream};
    CHECK(exchange(data.data(), out.data(), 8) == MPI_SUCCESS);
  }
  CHECK(out == bytes(8, 3));
}

TEST_CASE("transfers do not wait for the program's other work, even in the default stream") {
  const gpu device = new_context();
  const kind sort = any_kind();
  if (sort == kind::pool) CHECK(exchanges(device, 8, 1, sort));
  const long uses = calls("default stream");
  CHECK(exchanges(device, 8, 2, sort));
  CHECK(exchanges(device, large, 3, sort));
  CHECK(calls("default stream") == uses);
}

TEST_CASE("an allocation is made synchronous once") {
  const gpu device = new_context();
  const memory data{device, kind::device, 16};
  const long before = calls("cuPointerSetAttribute");
  for (int round = 0; round < 3; ++round) exchange(data.data(), data.data() + 8, 8);
  CHECK(calls("cuPointerSetAttribute") - before == 1);
}

TEST_CASE("a transfer that cannot be ordered fails") {
  const gpu device = new_context();
  const memory data{device, kind::pool, 8};
  const failing broken{"cuCtxSetFlags"};
  CHECK(MPI_Send(data.data(), 8, MPI_BYTE, other, 0, MPI_COMM_WORLD) != MPI_SUCCESS);
}

// If a lock were held, the other thread would never finish.
TEST_CASE("another thread's transfers go on while kernels compile") {
  const int use = GENERATE(0, 1, 2, 3, 4);
  const gpu device = new_context();
  const memory data{device, kind::device, bytes(64, 1)};
  static int transfers = 0;
  transfers = 0;
  while_compiling([] { std::thread{[] { transfers += exchanges(gpu{0}, large, 1); }}.join(); });

  MPI_Comm comm = MPI_COMM_WORLD;
  bytes expected(64, 2);
  if (use == 0) {
    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Type_vector(32, 1, 2, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    MPI_Sendrecv(expected.data(), 32, MPI_BYTE, other, 1, data.data(), 1, strided, other, 1, comm,
                 MPI_STATUS_IGNORE);
    MPI_Type_free(&strided);
    for (int each = 1; each < 64; each += 2) expected[each] = 1;
  } else if (use == 1) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, data.data(), 64, MPI_UINT8_T, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else if (use == 2) {
    MPI_Reduce_local(bytes(64, 1).data(), data.data(), 64, MPI_UINT8_T, MPI_SUM);
  } else {
    MPI_Win window = MPI_WIN_NULL;
    MPI_Aint place = 0;
    if (use == 3) {
      MPI_Win_create(data.data(), 64, 1, MPI_INFO_NULL, comm, &window);
    } else {
      MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
      MPI_Win_attach(window, data.data(), 64);
      const CUdeviceptr own = data.address();
      exchange(&own, &place, sizeof place);
    }
    const bytes ones(64, 1);
    MPI_Win_fence(0, window);
    MPI_Accumulate(ones.data(), 64, MPI_UINT8_T, other, place, 64, MPI_UINT8_T, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
  }
  while_compiling(nullptr);
  CHECK(transfers == 1);
  CHECK(data.read() == expected);
}

TEST_CASE("threads that need the kernels at once keep one module") {
  const gpu device = new_context();
  static const memory* shared = nullptr;
  const memory data{device, kind::device, bytes(8, 1)};
  shared = &data;
  static constexpr auto add_one = [] {
    MPI_Reduce_local(bytes(8, 1).data(), shared->data(), 8, MPI_UINT8_T, MPI_SUM);
  };
  const long unloaded = calls("cuModuleUnload");
  while_compiling([] {
    while_compiling(nullptr);
    std::thread{add_one}.join();
  });
  add_one();
  CHECK(data.read() == bytes(8, 3));
  CHECK(calls("cuModuleUnload") - unloaded == 1);
}

TEST_CASE("runs of bytes need no kernels") {
  const gpu device = new_context();
  const long before = calls("cuModuleLoadData");
  CHECK(exchanges(device, large, 1));
  CHECK(calls("cuModuleLoadData") == before);
}
