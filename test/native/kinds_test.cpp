// Types that fit several descriptions, or none of the usual ones, arrive whole.
#include <algorithm>
#include <complex>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <unordered_map>
#include <valarray>

#include "test/native/world.hpp"

using mpixx::errc;
using mpixx::root;
using mpixx::transmittable;
using words = std::vector<std::string>;

namespace {

/// An aggregate that is a range too.
struct element {
  int material;
  std::array<int, 4> nodes;
  auto begin() { return nodes.begin(); }
  auto end() { return nodes.end(); }
};

/// A range that has a type map.
struct patch {
  int level;
  std::vector<double> cells;
  auto begin() { return cells.begin(); }
  auto end() { return cells.end(); }
};

struct pointer_and_size {
  int* first;
  std::size_t count;
  [[nodiscard]] int* begin() const { return first; }
  [[nodiscard]] int* end() const { return first + count; }
};

struct row : std::vector<int> {};

/// A range with a member that mpixx cannot see.
class secretive {
 public:
  int* begin() { return nodes_.data(); }
  int* end() { return nodes_.data() + 2; }
  [[nodiscard]] int material() const { return material_; }

 private:
  int material_ = 0;
  std::array<int, 2> nodes_{};
};

/// Like `Eigen::Vector3d`, it has a `resize` that does nothing.
class point {
 public:
  enum { SizeAtCompileTime = 3 };
  point() = default;
  point(double x, double y, double z) : values_{x, y, z} {}
  void resize(std::ptrdiff_t /*size*/) {}
  double* data() { return values_.data(); }
  [[nodiscard]] const double* data() const { return values_.data(); }
  auto begin() { return values_.begin(); }
  auto end() { return values_.end(); }
  friend bool operator==(const point&, const point&) = default;

 private:
  std::array<double, 3> values_{};
};

struct marker {};
struct flagged : marker {
  std::string name;
  unsigned level : 5;
  unsigned flags : 3;
};
struct [[gnu::packed]] squeezed {
  char kind;
  double mass;
};
struct marked : marker {
  int first;
  double second;
};

/// Only `sum` travels.
struct stats {
  double sum = 0;
  std::vector<double> cache{};
  int engine = 1;
};

struct boxed {
  std::unique_ptr<int> value = std::make_unique<int>();
};

/// These make `std::optional<note>` the range and the view that every optional is in C++26.
struct note {
  int pitch;
};
note* begin(std::optional<note>& maybe) { return maybe ? &*maybe : nullptr; }
note* end(std::optional<note>& maybe) { return maybe ? &*maybe + 1 : nullptr; }

template <class T>
struct plain_access {
  static T& access(T* first, std::size_t offset) { return first[offset]; }
};
struct doubling_access {
  static int access(const int* first, std::size_t offset) { return 2 * first[offset]; }
};
struct skipping_access {
  static int& access(int* first, std::size_t offset) { return first[2 * offset]; }
};

/// Has the template parameters and the members of a `std::mdspan` of 2 by 2, in columns.
template <class T, class Extents = void, class Layout = void, class Accessor = plain_access<T>>
struct square {
  T* first;
  static constexpr std::size_t rank() { return 2; }
  [[nodiscard]] T* data_handle() const { return first; }
  [[nodiscard]] Accessor accessor() const { return {}; }
  static int extent(std::size_t /*dimension*/) { return 2; }
  static int stride(std::size_t dimension) { return dimension == 0 ? 1 : 2; }
};

struct with_union {
  int kind;
  union {
    int whole;
    float real;
  };
};
struct number {
  union {
    int whole;
    float real;
  };
};
struct with_mapped_union {
  number first;
  number second;
};
struct with_reference {
  const int& value;
};

}  // namespace

template <>
inline constexpr bool std::ranges::enable_view<std::optional<note>> = true;
template <>
struct mpixx::type_map<patch> {
  static constexpr auto members(const patch& each) { return std::tie(each.level, each.cells); }
};
template <>
struct mpixx::type_map<stats> {
  static constexpr auto members(const stats& each) { return std::tie(each.sum); }
};
template <>
struct mpixx::type_map<number> {
  static constexpr auto members(const number& each) { return std::tie(each.whole); }
};
template <>
struct mpixx::type_map<boxed> {
  static auto members(const boxed& each) { return std::tie(*each.value); }
};

static_assert(transmittable<element> && transmittable<point> && transmittable<marked>);
static_assert(!transmittable<with_union> && !transmittable<with_reference> &&
              !transmittable<boxed>);
static_assert(transmittable<with_mapped_union>);
static_assert(std::ranges::view<std::optional<note>>);
static_assert(mpixx::detail::strided_memory<square<int>>);

TEST_CASE_METHOD(ring, "a struct that has begin and end keeps its other members") {
  const int seven = rank == 0 ? 7 : 0;
  element alone{seven, {1, 2, 3, seven}};
  std::vector listed{alone};
  patch mapped{seven, std::vector(rank + 1, 2.5)};
  comm.broadcast(alone, root{0});
  comm.broadcast(listed, root{0});
  comm.broadcast(mapped, root{0});
  CHECK(std::array{alone.material, alone.nodes[3], listed[0].material, mapped.level} ==
        std::array{7, 7, 7, 7});
  CHECK(mapped.cells == std::vector{2.5});
}

TEST_CASE_METHOD(ring, "a struct that is only a range travels as its elements") {
  row sent{ascending(3, rank)};
  const std::vector<int> expected = ascending(3, previous.rank);
  CHECK(comm.send_receive<row>(pointer_and_size{sent.data(), 3}, next, previous) == expected);
  CHECK(comm.send_receive<std::vector<int>>(sent, next, previous) == expected);
  CHECK(error_of([&] { return comm.receive<secretive>(mpixx::from{mpixx::proc_null}); }) ==
        errc::type);
}

TEST_CASE_METHOD(ring, "a class of a fixed number of elements travels as an array") {
  using triples = std::vector<std::array<double, 3>>;
  const std::vector<point> points(3, {1, 2, 3});
  CHECK(comm.send_receive<triples>(points, next, previous) == triples(3, {1, 2, 3}));
  CHECK(comm.send_receive<point>(points[0], next, previous) == points[0]);
  std::vector<point> all(size);
  comm.allgather(std::array{1., 2., 3.}, mpixx::into(all));
  CHECK(all.back() == points[0]);
  comm.send(1.0, next);
  CHECK(error_of([&] { return comm.receive<point>(previous); }) == errc::type);
}

TEST_CASE_METHOD(ring, "bit-fields, packed members and members behind a pointer arrive") {
  const auto got = comm.send_receive<flagged>(flagged{{}, "cell", 17, 5}, next, previous);
  CHECK((got.name == "cell" && got.level == 17 && got.flags == 5));
  const std::vector<squeezed> all = comm.allgather(squeezed{'k', 0.5 + rank});
  CHECK((all.back().kind == 'k' && all.back().mass == size - 0.5));
  CHECK(comm.send_receive<marked>(marked{{}, 1, 2.5}, next, previous).second == 2.5);
  const boxed box{std::make_unique<int>(rank)};
  CHECK(*comm.send_receive<boxed>(box, next, previous).value == previous.rank);
}

TEST_CASE_METHOD(ring, "an optional that is a range stays an optional") {
  using notes = std::vector<std::optional<note>>;
  const notes all = comm.allgather(rank == 0 ? std::optional{note{4}} : std::nullopt);
  REQUIRE(std::ssize(all) == size);
  CHECK(all[0].value().pitch == 4);
  CHECK(all.back().has_value() == (size == 1));
}

TEST_CASE_METHOD(ring, "numbers that have no predefined type are summed") {
  const __uint128_t large = __uint128_t{1} << 100;
  CHECK((comm.allreduce(large, std::plus{}) == large * size));
#ifdef __SIZEOF_FLOAT128__
  const auto sum = comm.allreduce(std::complex<__float128>{1.5, 2.5}, std::plus{});
  CHECK((sum.real() == 1.5 * size && sum.imag() == 2.5 * size));
#endif
}

TEST_CASE_METHOD(ring, "a container whose resize discards its values holds what was sent") {
  using values = std::valarray<double>;
  values grown = rank == 0 ? values{1, 2, 3} : values{};
  CHECK(comm.start_broadcastv(grown, root{0}).get().sum() == 6);
  comm.broadcastv(grown, root{0});
  CHECK(grown.sum() == 6);
  for (const std::size_t room : {3, 5}) {
    auto arriving = comm.start_receive(values(room), previous);
    comm.send(grown, next);
    CHECK(std::ranges::equal(arriving.get(), grown));
  }
  CHECK(comm.send_receive<std::vector<values>>(std::vector{grown}, next, previous).at(0).sum() ==
        6);
  using chain = std::forward_list<std::string>;
  CHECK(comm.send_receive<chain>(words{"a", "b"}, next, previous) == chain{"a", "b"});
}

TEST_CASE_METHOD(ring, "a multidimensional view is read and written through its accessor") {
  std::vector<int> cells = ascending(8, 0);
  const auto as_sent = [&](auto view) {
    return comm.send_receive<std::vector<int>>(view, next, previous);
  };
  const square<int, void, void, skipping_access> even{cells.data()};
  CHECK(as_sent(square<int>{cells.data()}) == std::vector{0, 2, 1, 3});
  CHECK(as_sent(square<int, void, void, doubling_access>{cells.data()}) == std::vector{0, 4, 2, 6});
  CHECK(as_sent(even) == std::vector{0, 4, 2, 6});
  comm.send_receive(ascending(4, 10), next, even, previous);
  CHECK(cells == std::vector{10, 1, 12, 3, 11, 5, 13, 7});
}

TEST_CASE_METHOD(ring,
                 "a persistent request takes the elements that its view names at each start") {
  std::vector<int> cells{1, 2, 3, 4};
  std::vector<int> chosen{0, 1};
  std::vector<int> got(2);
  const auto run = [&](mpixx::request& sending) {
    sending.start();
    comm.receive(got, previous);
    sending.wait();
    return got;
  };
  auto even = comm.persistent_send(
      cells | std::views::filter([](int each) { return each % 2 == 0; }), next);
  auto picked = comm.persistent_send(
      chosen | std::views::transform([&](int each) -> int& { return cells[each]; }), next);
  CHECK(run(even) == std::vector{2, 4});
  CHECK(run(picked) == std::vector{1, 2});
  std::ranges::copy(std::array{6, 8, 5, 7}, cells.begin());
  chosen[0] = 3;
  CHECK(run(even) == std::vector{6, 8});
  CHECK(run(picked) == std::vector{7, 8});
  for (const int changed : {1, 2}) {
    std::ranges::fill(cells, changed);
    CHECK(error_of([&] { even.start(); }) == errc::buffer);
  }
}

TEST_CASE_METHOD(ring, "a reduction of a class that travels in part works on real objects") {
  const std::vector<stats> mine(300, stats{1, {1, 2, 3}});
  const auto add = [](stats left, const stats& right) {
    left.sum += right.sum * right.engine;
    return left;
  };
  CHECK(comm.allreduce(mine, add).back().sum == size);
  stats total{1, {9}, 5};
  comm.allreduce(total, add, mpixx::in_place);
  CHECK((total.sum == size && total.cache == std::vector{9.} && total.engine == 5));
}

TEST_CASE_METHOD(ring, "alltoallv sends the values of a map to the ranks that its keys name") {
  std::unordered_map<int, std::vector<int>> sent;
  std::unordered_map<int, std::vector<int>> expected;
  for (int other = 0; other < size; ++other) {
    sent[other] = {rank, other};
    expected[other] = {other, rank};
  }
  CHECK(comm.alltoallv(sent) == expected);
  using sparse = std::map<int, std::string>;
  CHECK(comm.start_alltoallv(sparse{{next.rank, ""}}).get() == sparse{{previous.rank, ""}});
  CHECK(error_of([&] { return comm.alltoallv(sparse{{size, ""}}); }) == errc::rank);
  CHECK(comm.alltoallv(std::vector(size, std::list{rank})) == ascending(size, 0));
}

TEST_CASE_METHOD(ring, "the next index of a dynamic window is the next element") {
  const auto window = mpixx::window<particle>::dynamic(comm);
  // One of these has an address that is no multiple of the size.
  struct {
    particle early[2];
    double gap;
    particle late[2];
  } cells{};
  for (const std::span<particle> mine : {std::span{cells.early}, std::span{cells.late}}) {
    const mpixx::at first = comm.allgather(window.attach(mine))[next.rank];
    const particle sent{{1, 2, 3}, rank, 'p'};
    window.fence().put(sent, next, mpixx::at{first.index + 1});
    window.detach(mine);
    CHECK(mine[0] == particle{});
    CHECK(mine[1] == particle{{1, 2, 3}, previous.rank, 'p'});
  }
}
