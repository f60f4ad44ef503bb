// What the matrix cannot see: when CUDA is touched, which way data takes, and what failure does.
// The tests run in order, and the first begins with no driver loaded.
#include <mpi.h>
#include <unistd.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <mpixx/mpixx.hpp>
#include <numeric>
#include <thread>

#include "test/gpu/support.hpp"

using Catch::Matchers::ContainsSubstring;

namespace {

std::string text_of(int code) {
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  return text.data();
}

CUcontext current_context() {
  CUcontext context = nullptr;
  DRIVER(cuCtxGetCurrent, &context);
  return context;
}

}  // namespace

TEST_CASE("the driver is neither loaded nor started for a program that has not done so") {
  const bytes in = pattern(large, rank);
  bytes out(large);
  exchange(in.data(), out.data(), large);
  CHECK(::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) == nullptr);
  CHECK_FALSE(mpixx::detail::driver_may_be_loaded());

  void* const plugin = ::dlopen("libplugin.so", RTLD_NOW);
  REQUIRE(plugin != nullptr);
  exchange(in.data(), out.data(), 8);
  ::dlclose(plugin);
  CHECK(::dlopen("libplugin.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr);
  CHECK_FALSE(mpixx::detail::driver_may_be_loaded());

  CHECK(calls("cuPointerGetAttributes") == 0);
  exchange(in.data(), out.data(), large);
  CHECK(out == pattern(large, other));
  CHECK(calls("cuInit") + calls("cuDevicePrimaryCtxRetain") + calls("cuCtxPushCurrent_v2") == 0);
}

TEST_CASE("CUDA may start just before a call") { CHECK(exchanges(gpu{0}, 8, 1)); }

TEST_CASE("the double would expose a stray access and a missing wait") {
  const gpu device{0};
  const memory data{device, kind::device, bytes{1}};
  std::array<int, 2> ends{};
  REQUIRE(::pipe(ends.data()) == 0);
  CHECK(::write(ends[1], data.data(), 1) == -1);
  for (const int end : ends) ::close(end);
  char copied = 0;
  device.start_copy(&copied, data.data(), 1);
  CHECK(copied == 0);
  device.wait();
  CHECK(copied == 1);
}

TEST_CASE("host messages take no context once CUDA has started") {
  const long before = calls("cuCtxPushCurrent_v2");
  const bytes in = pattern(large, rank);
  bytes out(large);
  exchange(in.data(), out.data(), large);
  CHECK(calls("cuCtxPushCurrent_v2") == before);
}

TEST_CASE("memory may belong to any device, and the caller's context stays current") {
  const kind sort = GENERATE(kind::device, kind::pool);
  const int size = GENERATE(8, large);
  const gpu first{0};
  const memory in{first, sort, pattern(size, rank)};
  const gpu second{1};
  const memory out{second, sort, static_cast<std::size_t>(size)};
  for (const int with : {rank, other}) {
    exchange(in.data(), out.data(), size, with);
    CHECK(current_context() == second.context);
    CHECK(out.read() == pattern(size, with));
  }
  bytes expected = out.read();
  MPI_Reduce_local(pattern(size, rank).data(), expected.data(), size, MPI_BYTE, MPI_BXOR);
  CUcontext left_current = first.context;
  std::thread{[&] {
    MPI_Reduce_local(in.data(), out.data(), size, MPI_BYTE, MPI_BXOR);
    left_current = current_context();
  }}.join();
  CHECK(left_current == nullptr);
  CHECK(out.read() == expected);
}

TEST_CASE("a large local transfer is a copy on each side, through a mapping that is kept") {
  const gpu device{0};
  const memory in{device, kind::device, pattern(large, rank)};
  const memory out{device, kind::device, large};
  exchange(in.data(), out.data(), large);
  const long opened = calls("cuIpcOpenMemHandle_v2");
  const long copies = calls("cuMemcpyAsync");
  exchange(in.data(), out.data(), large);
  CHECK(calls("cuIpcOpenMemHandle_v2") == opened);
  CHECK((opened != 0) == is_local);
  CHECK(calls("cuMemcpyAsync") - copies == (is_local ? 2 : 4));
}

// The double ends the process if memory is freed while another has it mapped.
TEST_CASE("a receive's memory may be freed at once, and new memory may take its address") {
  const gpu device{0};
  const long opened = calls("cuIpcOpenMemHandle_v2");
  const long pinned = calls("cuMemHostAlloc");
  const memory in{device, kind::device, 3 * large};
  std::array<char*, 3> addresses{};
  for (unsigned round = 0; round < addresses.size(); ++round) {
    in.write(pattern(3 * large, round + rank));
    const memory out{device, kind::device, 3 * large};
    addresses[round] = out.data();
    exchange(in.data(), out.data(), 3 * large);
    CHECK(out.read() == pattern(3 * large, round + other));
  }
  CHECK(addresses[0] == addresses[2]);
  CHECK(calls("cuIpcOpenMemHandle_v2") == opened);
  if (is_local) CHECK(calls("cuMemHostAlloc") == pinned);
}

TEST_CASE("many messages of many pieces at once need no more device memory") {
  constexpr int messages = 6;
  constexpr int most = 5 * large / 2;
  const auto size_of = [](int each) { return most - each * 400'001; };
  const gpu device{0};
  const memory in{device, kind::device, pattern(std::size_t{messages} * most, rank)};
  const memory out{device, kind::managed, bytes(std::size_t{messages} * most)};
  bytes expected = pattern(std::size_t{messages} * most, other);
  const long allocations = calls("cuMemAlloc_v2");
  std::vector<MPI_Request> requests;
  for (int each = 0; each < messages; ++each) {
    const int start = each * most;
    MPI_Irecv(out.data() + start, most, MPI_BYTE, other, 0, MPI_COMM_WORLD,
              &requests.emplace_back());
    MPI_Isend(in.data() + start, size_of(each), MPI_BYTE, other, 0, MPI_COMM_WORLD,
              &requests.emplace_back());
    std::fill_n(expected.begin() + start + size_of(each), most - size_of(each), 0);
  }
  MPI_Waitall(2 * messages, requests.data(), MPI_STATUSES_IGNORE);
  CHECK(out.read() == expected);
  CHECK(calls("cuMemAlloc_v2") == allocations);
}

TEST_CASE("a sender gets through all its pieces while the receiver is outside MPI") {
  constexpr int size = 5 * large;
  const gpu device{0};
  const memory data{device, kind::device, pattern(size, rank)};
  const bytes expected = pattern(size, 0);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Send(data.data(), size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Irecv(data.data(), size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
  while (data.read() != expected) std::this_thread::sleep_for(std::chrono::milliseconds{1});
  CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

TEST_CASE("staging takes over where IPC fails") {
  MPI_Barrier(MPI_COMM_WORLD);
  DRIVER(cuDevicePrimaryCtxReset, 1);
  const failing broken{GENERATE("cuIpcGetMemHandle", "cuIpcOpenMemHandle_v2")};
  const gpu device{1};
  const long pinned = calls("cuMemHostAlloc");
  CHECK(exchanges(device, large + 5, 2));
  CHECK(exchanges(device, 5 * large, 3, kind::managed));
  CHECK(calls("cuMemHostAlloc") > pinned);
}

TEST_CASE("staging takes over from any piece that the sender fails to write") {
  const long failing_piece = GENERATE(0, 1, 3, 4);
  constexpr int size = 5 * large - 3;
  if (!is_local) return;
  const gpu device{0};
  const memory data{device, kind::device, pattern(size, rank)};
  if (rank == 0) {
    fail_once("cuMemcpyAsync", failing_piece);
    CHECK(MPI_Send(data.data(), size, MPI_BYTE, 1, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
  } else {
    MPI_Recv(data.data(), size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  CHECK(data.read() == pattern(size, 0));
}

TEST_CASE("a receiver that cannot unpack a piece says so, and its sender is not held up") {
  constexpr int size = 3 * large;
  const gpu device{0};
  const memory data{device, kind::device, pattern(size, rank)};
  if (rank == 0) {
    CHECK(MPI_Send(data.data(), size, MPI_BYTE, 1, 0, MPI_COMM_WORLD) == MPI_SUCCESS);
  } else {
    fail_once("cuMemcpyAsync", 1);
    CHECK_THAT(
        text_of(MPI_Recv(data.data(), size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)),
        ContainsSubstring("cuMemcpyAsync failed"));
  }
  CHECK(exchanges(device, size, 8));
}

TEST_CASE("many staged messages at once share a little pinned memory") {
  constexpr int messages = 40;
  constexpr int size = 100'000;
  const gpu device{0};
  const memory in{device, kind::device, pattern(std::size_t{messages} * size, rank)};
  bytes out(std::size_t{messages} * size);
  const long pinned = calls("cuMemHostAlloc");
  std::vector<MPI_Request> requests;
  for (int each = 0; each < messages; ++each) {
    MPI_Irecv(&out[each * size], size, MPI_BYTE, other, 0, MPI_COMM_WORLD,
              &requests.emplace_back());
    MPI_Isend(in.data() + each * size, size, MPI_BYTE, other, 0, MPI_COMM_WORLD,
              &requests.emplace_back());
  }
  MPI_Waitall(2 * messages, requests.data(), MPI_STATUSES_IGNORE);
  CHECK(out == pattern(out.size(), other));
  CHECK(calls("cuMemHostAlloc") - pinned <= 1);
}

TEST_CASE("any layout is packed in one launch") {
  const gpu device{0};
  std::vector<int> places(1000);
  for (int each = 0; each < 1000; ++each) places[each] = (each * each * 7 + each) % 5000;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(1000, 1, places.data(), MPI_INT, &type);
  MPI_Type_commit(&type);
  const bytes content = pattern(20000, 0);
  const memory in{device, kind::device, content};
  const memory packed{device, kind::device, 4000};
  bytes expected(4000);
  const long launches = calls("cuLaunchKernel");
  int position = 0;
  MPI_Pack(in.data(), 1, type, packed.data(), 4000, &position, MPI_COMM_SELF);
  CHECK(calls("cuLaunchKernel") - launches == 1);
  position = 0;
  MPI_Pack(content.data(), 1, type, expected.data(), 4000, &position, MPI_COMM_SELF);
  CHECK(packed.read() == expected);
  MPI_Type_free(&type);
}

TEST_CASE("absolute addresses may join device and host memory") {
  const int part = GENERATE(16, 50'000);
  const int host_parts = GENERATE(0, 1);
  const gpu device{0};
  const memory first{device, kind::device, pattern(part, rank)};
  const memory second{device, host_parts == 1 ? kind::host : kind::device, pattern(part, rank + 2)};
  std::array<MPI_Aint, 2> addresses{};
  MPI_Get_address(first.data(), &addresses[0]);
  MPI_Get_address(second.data(), &addresses[1]);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_hindexed_block(2, part, addresses.data(), MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Sendrecv_replace(MPI_BOTTOM, 1, type, other, 0, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(first.read() == pattern(part, other));
  CHECK(second.read() == pattern(part, other + 2));
  MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD);
  CHECK(second.read() == pattern(part, 3));
  MPI_Type_free(&type);
}

TEST_CASE("a message that is too long fills only the receive's device memory") {
  const int size = GENERATE(100, 20'000, large);
  const gpu device{0};
  const memory in{device, kind::device, pattern(size, 0)};
  const memory out{device, kind::device, bytes(size)};
  int error_class = 0;
  MPI_Error_class(MPI_Sendrecv(in.data(), size, MPI_BYTE, other, 0, out.data(), size / 2, MPI_BYTE,
                               other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                  &error_class);
  CHECK(error_class == MPI_ERR_TRUNCATE);
  bytes expected = pattern(size / 2, 0);
  expected.resize(size);
  CHECK(out.read() == expected);
}

TEST_CASE("the buffer of buffered sends may be on the device") {
  const gpu device{0};
  const memory attached{device, kind::device, large + MPI_BSEND_OVERHEAD};
  MPI_Buffer_attach(attached.data(), large + MPI_BSEND_OVERHEAD);
  MPI_Bsend(pattern(large, rank).data(), large, MPI_BYTE, other, 0, MPI_COMM_WORLD);
  bytes out(large);
  MPI_Recv(out.data(), large, MPI_BYTE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  CHECK(out == pattern(large, other));
  void* address = nullptr;
  int size = 0;
  MPI_Buffer_detach(&address, &size);
}

TEST_CASE("the helper thread serves a device window while its rank is outside MPI") {
  const gpu device{0};
  const memory exposed{device, kind::device, bytes(large)};
  const memory in{device, kind::device, pattern(large, 0)};
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(exposed.data(), large, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (rank == 0) {
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
    MPI_Put(in.data(), large, MPI_BYTE, 1, 0, large, MPI_BYTE, window);
    MPI_Win_unlock(1, window);
  } else {
    const bytes expected = in.read();
    while (exposed.read() != expected) std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  CHECK(MPI_Win_free(&window) == MPI_SUCCESS);
}

TEST_CASE("a failure of CUDA is an error that names the call and the reason") {
  const int size = GENERATE(8, 20'000, large);
  const bool of_receiver = GENERATE(false, true);
  const gpu device{0};
  const memory data{device, kind::device, pattern(size, 0)};
  bytes host(size);
  const bool fails_here = rank == (of_receiver ? 1 : 0);
  int code = MPI_SUCCESS;
  {
    const failing broken{"cuStreamSynchronize", fails_here};
    void* const own = fails_here ? static_cast<void*>(data.data()) : host.data();
    if (rank == 0) {
      MPI_Request sending = MPI_REQUEST_NULL;
      MPI_Send_init(own, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &sending);
      MPI_Start(&sending);
      code = MPI_Wait(&sending, MPI_STATUS_IGNORE);
      MPI_Request_free(&sending);
    } else {
      code = MPI_Recv(own, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (!fails_here) CHECK_THAT(text_of(code), ContainsSubstring("sender could not read"));
    }
  }
  if (fails_here) {
    CHECK_THAT(text_of(code), ContainsSubstring("cuStreamSynchronize failed: an illegal memory "
                                                "access (CUDA_ERROR_ILLEGAL_ADDRESS)"));
  }
  CHECK(exchanges(device, size, 4));
}

TEST_CASE("a small send that fails sends nothing") {
  const gpu device{0};
  const memory data{device, kind::device, 8};
  {
    const failing broken{"cuMemcpyAsync"};
    CHECK_THAT(text_of(MPI_Send(data.data(), 8, MPI_BYTE, other, 0, MPI_COMM_WORLD)),
               ContainsSubstring("cuMemcpyAsync failed"));
  }
  CHECK(exchanges(device, 8, 7));
}

TEST_CASE("a collective reports a failure of CUDA") {
  const gpu device{0};
  const memory data{device, kind::device, pattern(large, 0)};
  const failing broken{"cuLaunchKernel"};
  const int code =
      MPI_Allreduce(MPI_IN_PLACE, data.data(), large / 4, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK_THAT(text_of(code), ContainsSubstring("cuLaunchKernel failed"));
}

TEST_CASE("a device that has been reset works again") {
  CHECK(exchanges(gpu{1}, large, 5, kind::managed));
  MPI_Barrier(MPI_COMM_WORLD);
  DRIVER(cuDevicePrimaryCtxReset, 1);
  CHECK(exchanges(gpu{1}, large, 6, kind::managed));
}

TEST_CASE("a mapping of a rank's device is replaced when that rank alone has reset it") {
  CHECK(exchanges(gpu{1}, large, 5));
  const long closed = calls("cuIpcCloseMemHandle");
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) DRIVER(cuDevicePrimaryCtxReset, 1);
  CHECK(exchanges(gpu{1}, large, 6));
  CHECK(calls("cuIpcCloseMemHandle") - closed == (is_local && rank == 0 ? 1 : 0));
}

TEST_CASE("communicators and windows name CUDA's kinds of memory") {
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  std::array<MPI_Info, 2> both{};
  MPI_Comm_get_info(MPI_COMM_WORLD, &both[0]);
  MPI_Win_get_info(window, &both[1]);
  for (MPI_Info& hints : both) {
    std::array<char, MPI_MAX_INFO_VAL> value{};
    int length = value.size();
    int found = 0;
    MPI_Info_get_string(hints, "mpi_memory_alloc_kinds", &length, value.data(), &found);
    CHECK_THAT(value.data(), ContainsSubstring("mpi,system,cuda,"));
    MPI_Info_free(&hints);
  }
  MPI_Win_free(&window);
}

TEST_CASE("device buffers and spans are data in native calls") {
  const mpixx::session session;
  std::vector<int> values(100);
  std::iota(values.begin(), values.end(), rank);
  mpixx::device_buffer<int> data{values, 1};
  session.world().allreduce(data, std::plus{}, mpixx::in_place);
  CHECK(data.span().subspan(10, 2).download() == std::vector{21, 23});
  CHECK_THROWS_WITH(data.span().subspan(99, 2), ContainsSubstring("do not fit"));
  CHECK_THROWS_WITH(mpixx::device_buffer<int>(1, 7), ContainsSubstring("cuDeviceGet failed"));
  CHECK_THROWS_WITH(session.world().send(data.span() | std::views::reverse, mpixx::to{other}),
                    ContainsSubstring("cannot read device memory"));
}

TEST_CASE("a call on a span comes after the work in its stream") {
  const mpixx::session session;
  const gpu device{0};
  mpixx::device_buffer<int> data{std::vector{0}};
  const int late = 7 + rank;
  device.start_copy(data.data(), &late, sizeof late);
  const auto ordered = data.span().after(device.stream);
  if (rank == 0) session.world().send(ordered, mpixx::to{1});
  if (rank == 1) session.world().receive(ordered, mpixx::from{0});
  device.wait();
  CHECK(data.span().download() == std::vector{7});
}

TEST_CASE("a transfer does not disturb a graph that the program is capturing") {
  const gpu device{0};
  const memory in{device, kind::device, pattern(7 * large, rank)};
  const memory out{device, kind::managed, 7 * large};
  {
    const capturing graph{device.stream};
    CHECK(exchange(in.data(), out.data(), 7 * large) == MPI_SUCCESS);
  }
  CHECK(out.read() == pattern(7 * large, other));
}

TEST_CASE("a span comes after either default stream, since null may mean either") {
  CUstream stream = GENERATE(CU_STREAM_LEGACY, CU_STREAM_PER_THREAD);
  const gpu device{0};
  mpixx::device_buffer<char> data{std::vector<char>{0}};
  const char late = 7;
  DRIVER(cuMemcpyAsync, reinterpret_cast<CUdeviceptr>(data.data()),
         reinterpret_cast<CUdeviceptr>(&late), 1, stream);
  CHECK(data.span().after(nullptr).download() == std::vector<char>{7});
}
