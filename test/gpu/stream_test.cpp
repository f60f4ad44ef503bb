// Transfers that are ordered on a CUDA stream.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <mpixx/mpixx.hpp>
#include <thread>

#include "test/gpu/support.hpp"

using Catch::Matchers::ContainsSubstring;
using mpixx::from;
using mpixx::stream_queue;
using mpixx::tag;
using mpixx::to;

namespace {

mpixx::device_span<char> span_of(const memory& data, int size) {
  return {data.data(), static_cast<std::size_t>(size)};
}

/// Long enough for the double to run all that it can.
void let_streams_run() { std::this_thread::sleep_for(std::chrono::milliseconds{10}); }

}  // namespace

TEST_CASE("a stream's transfers happen between its other work, while the host is outside MPI") {
  const int size = GENERATE(1, 20'001, large);
  const kind sort = GENERATE(kind::device, kind::managed, kind::pool);
  const int with = GENERATE(false, true) ? other : rank;
  const mpixx::session session;
  const gpu device{rank};
  const memory data{device, sort, bytes(size)};
  const bytes first = pattern(size, rank);
  const bytes second = pattern(size, rank + 2);
  std::array<bytes, 2> got{bytes(size), bytes(size)};
  stream_queue queue{session.world(), device.stream};
  for (const bytes* content : {&first, &second}) {
    device.start_copy(data.data(), content->data(), size);
    queue.send(span_of(data, size), to{with});
  }
  for (bytes& each : got) {
    queue.receive(span_of(data, size), from{with});
    device.start_copy(each.data(), data.data(), size);
  }
  device.wait();
  CHECK(got[0] == pattern(size, with));
  CHECK(got[1] == pattern(size, with + 2));
}

TEST_CASE("the host runs ahead of a stream that waits, and its own device transfers go on") {
  const mpixx::session session;
  const gpu device{0};
  const memory data{device, kind::device, pattern(large, rank)};
  const memory later{device, kind::device, bytes(large)};
  const gpu beside{0};
  const memory in{beside, kind::device, pattern(large, rank + 2)};
  // A reduction's temporary memory for this is more than the library keeps, and freeing it would
  // wait for the stream.
  constexpr int too_much = 9 << 20;
  const memory big_in{beside, kind::device, pattern(too_much, rank)};
  const memory big_out{beside, kind::managed, too_much};
  stream_queue queue{session.world(), device.stream};
  queue.receive(span_of(data, large), from{other}, tag{1});
  queue.send(span_of(data, large), to{other}, tag{2});
  let_streams_run();
  CHECK_FALSE(mpixx::detail::is_idle(device.stream));
  CHECK(exchange(big_in.data(), big_out.data(), too_much) == MPI_SUCCESS);
  CHECK(big_out.read() == pattern(too_much, other));
  const long allocations = calls("cuMemAlloc_v2");
  MPI_Scan(MPI_IN_PLACE, big_out.data(), too_much / 8, MPI_UINT64_T, MPI_BXOR, MPI_COMM_WORLD);
  if (rank == 1) CHECK(calls("cuMemAlloc_v2") > allocations);

  session.world().send(span_of(in, large), to{other}, tag{1});
  session.world().receive(span_of(later, large), from{other}, tag{2});
  queue.wait();
  CHECK(data.read() == pattern(large, other + 2));
  CHECK(later.read() == pattern(large, rank + 2));
}

TEST_CASE("a default stream that is behind a receive does not hold up transfers of new memory") {
  const kind sort = GENERATE(kind::device, kind::pool);
  const int which = GENERATE(0, 1, 2);
  const mpixx::session session;
  MPI_Barrier(MPI_COMM_WORLD);
  DRIVER(cuDevicePrimaryCtxReset, 1);
  const gpu blocking{1, CU_STREAM_DEFAULT};
  const gpu beside{1};
  const memory data{beside, kind::device, large};
  const memory in{beside, sort, large};
  in.write_in_default_stream(pattern(large, rank));
  stream_queue queue{session.world(),
                     std::array{blocking.stream, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}[which]};
  queue.receive(span_of(data, large), from{other});
  session.world().send(span_of(in, large), to{other});
  queue.wait();
  CHECK(data.read() == pattern(large, other));
}

TEST_CASE("a stream that waits does not hold up another's send") {
  const mpixx::session session;
  const gpu receiving{0};
  const gpu sending{0};
  const memory in{sending, kind::device, pattern(large, rank)};
  const memory out{receiving, kind::device, large};
  stream_queue arrivals{session.world(), receiving.stream};
  stream_queue departures{session.world(), sending.stream};
  arrivals.receive(span_of(out, large), from{mpixx::any_source});
  departures.send(span_of(in, large), to{other});
  CHECK(out.read() == pattern(large, other));
}

TEST_CASE("a stream packs and unpacks layouts, and passes empty messages and null ranks") {
  const failing asynchrony{"launches that do not block", GENERATE(false, true)};
  const mpixx::session session;
  const gpu device{0};
  mpixx::device_buffer<int> data{std::vector{rank, 10, 20 + rank, 30, 40, 50}};
  const std::vector<std::int64_t> lengths{1, 1};
  const auto spaced = [&](std::vector<std::int64_t> places) {
    return mpixx::typed_span<int>{
        data.data(), 1, mpixx::datatype::indexed(lengths, places, mpixx::datatype::of<int>())};
  };
  stream_queue queue{session.world(), device.stream};
  queue.send(data.span().subspan(0, 0), to{other});
  queue.send(data, to{mpixx::proc_null});
  queue.send(spaced({0, 2}), to{other});
  queue.receive(data, from{mpixx::proc_null});
  queue.receive(data.span().subspan(0, 0), from{other});
  queue.receive(spaced({5, 3}), from{other});
  queue.wait();
  CHECK(data.span().download() == std::vector{rank, 10, 20 + rank, 20 + other, 40, other});
}

TEST_CASE("a message of another size is an error, and the stream goes on") {
  const int size = GENERATE(4, 12);
  const mpixx::session session;
  const gpu device{0};
  const memory data{device, kind::device, bytes(8, 1)};
  stream_queue queue{session.world(), device.stream};
  queue.receive(span_of(data, 8), from{other});
  session.world().send(bytes(size, 7), to{other});
  bytes expected(size, 7);
  expected.resize(8);
  CHECK(data.read() == expected);
  CHECK_THROWS_WITH(queue.wait(), ContainsSubstring(size == 4 ? "must be equal" : "truncated"));
}

TEST_CASE("what a stream cannot do is refused") {
  const mpixx::session session;
  const gpu first{0};
  const memory data{first, kind::device, 8};
  const gpu second{1};
  stream_queue queue{session.world(), first.stream};
  CHECK_THROWS_WITH(queue.send(bytes(8), to{other}),
                    ContainsSubstring("needs data in one allocation"));
  CHECK_THROWS_WITH(queue.send(span_of(data, 8), to{2}), ContainsSubstring("2"));
  CHECK_THROWS_WITH(stream_queue(session.world(), second.stream).send(span_of(data, 8), to{other}),
                    ContainsSubstring("different devices"));
  {
    const capturing graph{first.stream};
    CHECK_THROWS_WITH(queue.send(span_of(data, 8), to{other}), ContainsSubstring("CUDA graph"));
  }
  const failing broken{"cuMemcpyAsync"};
  // It is posted before it fails, so its tag is one that no later test sends.
  CHECK_THROWS_WITH(queue.receive(span_of(data, 8), from{other}, tag{99}),
                    ContainsSubstring("cuMemcpyAsync failed"));
  first.wait();
}

TEST_CASE("a stream that has failed sends nothing, and says why") {
  const mpixx::session session;
  const gpu device{0};
  const memory data{device, kind::device, 8};
  {
    const failing broken{"stream"};
    stream_queue queue{session.world(), device.stream};
    queue.send(span_of(data, 8), to{other});
    CHECK_THROWS_WITH(queue.wait(),
                      ContainsSubstring("CUDA stream failed: an illegal memory access"));
  }
  CHECK(exchanges(device, 8, 1));
}

TEST_CASE("an exception takes a stream's transfers back") {
  const mpixx::session session;
  const gpu device{0};
  const memory data{device, kind::device, 8};
  const auto give_up = [&] {
    stream_queue queue{session.world(), device.stream};
    queue.receive(span_of(data, 8), from{other}, tag{5});
    queue.send(span_of(data, 8), to{other}, tag{0});
    throw std::runtime_error{"gave up"};
  };
  CHECK_THROWS_WITH(give_up(), "gave up");
  device.wait();
  CHECK(exchanges(device, 8, 2));
}
