// Views with several dimensions, chunked views, and large aggregates.
#include <algorithm>
#include <random>
#include <range/v3/view/chunk.hpp>
#include <range/v3/view/slice.hpp>
#include <range/v3/view/stride.hpp>
#include <range/v3/view/transform.hpp>
#include <ranges>

#include "test/native/world.hpp"

using mpixx::errc;
using mpixx::strided_span;

namespace {

template <class View>
bool lies_in(const std::vector<int>& memory, View&& view) {
  mpixx::detail::read_buffer<View&> bound{view};
  const int* const first = reinterpret_cast<const int*>(bound.open().base);
  return std::less_equal{}(memory.data(), first) && std::less{}(first, &memory.back() + 1);
}

template <class View>
std::vector<int> as_sent(View&& view) {
  return test_session().self().send_receive<std::vector<int>>(view, mpixx::to{0}, mpixx::from{0});
}

}  // namespace

TEST_CASE_METHOD(ring, "a block of a cube travels as a layout, last index fastest") {
  std::vector<int> cells = ascending(4 * 5 * 6, 0);
  const strided_span<int, 3> cube{cells, {4, 5, 6}};
  const auto corner = cube.block({1, 2, 3}, {2, 2, 2});
  const std::vector expected{45, 46, 51, 52, 75, 76, 81, 82};
  CHECK(corner(1, 0, 1) == 76);
  CHECK(lies_in(cells, corner));
  CHECK(as_sent(corner) == expected);
  CHECK(as_sent(cube.block({0, 0, 0}, {4, 0, 6})).empty());

  comm.start_send_receive(corner, next, cube.block({3, 0, 0}, {1, 4, 2}), previous).wait();
  CHECK(std::vector{cube(3, 0, 0), cube(3, 3, 1), cube(3, 0, 2)} == std::vector{45, 82, 92});
  CHECK(comm.allreduce(corner, mpixx::maximum{}) == expected);
  CHECK(comm.allgatherv(corner).size() == 8U * size);
  comm.allreduce(corner, std::plus{}, mpixx::in_place);
  CHECK(std::vector{cells[82], cells[83]} == std::vector{82 * size, 83});

  CHECK(error_of([&] { return cube.block({0, 4, 0}, {1, 2, 1}); }) == errc::arg);
  CHECK(error_of([&] { return strided_span<int, 2>{cells, {11, 11}}; }) == errc::arg);
}

TEST_CASE("strides may transpose, reverse and repeat") {
  const std::vector<int> cells = ascending(6, 0);
  using view = strided_span<const int, 2>;
  CHECK(as_sent(view{cells.data(), {3, 2}, {1, 3}}) == std::vector{0, 3, 1, 4, 2, 5});
  CHECK(as_sent(view{&cells[5], {2, 3}, {-3, -1}}) == std::vector{5, 4, 3, 2, 1, 0});
  CHECK(as_sent(view{&cells[1], {2, 2}, {0, 1}}) == std::vector{1, 2, 1, 2});
}

TEST_CASE_METHOD(ring, "the chunks of a view travel one after another, with no copy") {
  std::vector<int> cells = ascending(20, 0);
  auto inner = cells | ranges::views::chunk(5) | ranges::views::stride(2) |
               ranges::views::transform([](auto row) { return row | ranges::views::slice(1, 3); });
  CHECK(lies_in(cells, inner));
  CHECK(lies_in(cells, cells | ranges::views::chunk(7)));
  CHECK(as_sent(cells | ranges::views::chunk(7)) == cells);
  CHECK(comm.allgatherv(inner).size() == 4U * size);
  comm.send_receive(ascending(4, 100), next, inner, previous);
  CHECK(std::vector{cells[1], cells[2], cells[3], cells[12]} == std::vector{100, 101, 3, 103});
}

TEST_CASE("any choice of elements arrives as chosen, and nested loops are not copied") {
  const std::vector<int> cells = ascending(4096, 0);
  std::mt19937 random{1};
  for (int round = 0; round < 300; ++round) {
    std::vector<int> chosen{static_cast<int>(random() % 4)};
    for (int loops = random() % 5; loops != 0; --loops) {
      const std::vector<int> inner = chosen;
      const int stride = inner.back() - inner.front() + 1 + static_cast<int>(random() % 3);
      for (int step = 1, steps = 1 + random() % 4; step < steps; ++step) {
        for (const int each : inner) chosen.push_back(each + step * stride);
      }
    }
    const auto view = [&] {
      return chosen | std::views::transform([&](int each) -> const int& { return cells.at(each); });
    };
    CAPTURE(chosen);
    CHECK(lies_in(cells, view()));
    CHECK(as_sent(view()) == chosen);
    chosen.at(random() % chosen.size()) += static_cast<int>(random() % 3);
    chosen.resize(chosen.size() - random() % 2);
    CHECK(as_sent(view()) == chosen);
  }
}

TEST_CASE_METHOD(ring, "an aggregate may have 64 members") {
  struct wide {
    char a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, b0, b1, b2, b3, b4, b5, b6, b7, b8, b9, c0;
    short c1, c2, c3, c4, c5, c6, c7, c8, c9, d0, d1, d2, d3, d4, d5, d6, d7, d8, d9, e0, e1;
    char e2, e3, e4, e5, e6, e7, e8, e9, f0, f1, f2, f3, f4, f5, f6, f7, f8, f9, g0, g1, g2;
    double last;
  };
  CHECK(mpixx::datatype::of<wide>().size() == 21 + 2 * 21 + 21 + 8);
  wide mine{};
  mine.last = rank;
  CHECK(comm.send_receive<wide>(mine, next, previous).last == previous.rank);
}

TEST_CASE("chunks that own their elements are copied while they live") {
  const auto once = std::views::iota(0, 1);
  const auto on_the_heap = [](int) { return ascending(4, 11) | std::views::take(3); };
  const auto in_the_chunk = [](int) { return std::views::single(7); };
  CHECK(as_sent(once | std::views::transform(on_the_heap)) == ascending(3, 11));
  CHECK(as_sent(once | std::views::transform(in_the_chunk)) == std::vector{7});
}
