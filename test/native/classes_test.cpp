// Classes that are no plain structs: those of the standard library, and those with a map.
#include <bitset>
#include <chrono>
#include <map>
#include <memory>
#include <string_view>

#include "test/native/world.hpp"

using namespace std::chrono_literals;
using mpixx::errc;
using mpixx::root;
using mpixx::transmittable;
using mpixx::detail::is_encodable;

namespace {

struct charged : particle {
  double charges[2];
  unsigned level : 3;
  std::chrono::seconds age;
};
struct weighted_edge : std::array<int, 2> {
  int weight;
};
struct counted : particle {
  int count;
};
/// Its member lies in the padding at the end of its base.
struct marked : counted {
  int mark;
};
struct handle {
  explicit handle(int /*number*/) {}
};
struct linked_after_default : particle {
  handle first{1};
  int* next;
};
struct listed : std::map<int, int> {
  handle first{1};
  int label;
};
struct linked : particle {
  linked* next;
};
struct named : particle {
  std::string name;
};
struct viewing : particle {
  std::string_view name;
};

// clang-format off
struct widest {
  char a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
       d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7,
       g0, g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6, h7;
};
struct too_wide {
  char a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7,
       d0, d1, d2, d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7,
       g0, g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6, h7, *last;
};
// clang-format on

class account : public particle {
 public:
  account() = default;
  account(int number, std::string owner) : particle{{}, number, 'a'}, owner_{std::move(owner)} {}
  bool operator==(const account&) const = default;

 private:
  friend mpixx::type_map<account>;
  std::string owner_;
};

class colour {
 public:
  explicit colour(int red = 0) : red_{red} {}
  colour operator+(colour other) const { return colour{red_ + other.red_}; }
  bool operator==(const colour&) const = default;

 private:
  int red_;
};

/// It has no default constructor.
class ratio {
 public:
  ratio(int above, int below) : above_{above}, below_{below} {}
  [[nodiscard]] int above() const { return above_; }
  [[nodiscard]] int below() const { return below_; }
  bool operator==(const ratio&) const = default;

 private:
  int above_;
  int below_;
};
struct forgetful {};

struct branch {
  int value;
  std::unique_ptr<branch> left;
  std::unique_ptr<const branch> right;
};
struct shape {
  virtual ~shape() = default;
};

/// A container with none of the usual members. Its `reallocate` discards its values.
class field {
 public:
  void reallocate(std::size_t cells) { cells_.assign(cells, 0); }
  auto& raw() { return cells_; }
  [[nodiscard]] auto& raw() const { return cells_; }

 private:
  std::vector<int> cells_;
};

struct fixed_field {
  std::array<int, 2> cells;
};

/// Has the members by which a matrix of Eigen's is known.
template <bool RowMajor>
class matrix {
 public:
  using PlainObject = matrix;
  static constexpr int IsVectorAtCompileTime = 0, IsRowMajor = RowMajor, SizeAtCompileTime = -1,
                       RowsAtCompileTime = -1, ColsAtCompileTime = -1, MaxRowsAtCompileTime = -1,
                       MaxColsAtCompileTime = -1;
  matrix() = default;
  matrix(long rows, long columns) { resize(rows, columns); }
  void resize(long rows, long columns) { cells_.resize((rows_ = rows) * (columns_ = columns)); }
  int* data() { return cells_.data(); }
  [[nodiscard]] const int* data() const { return cells_.data(); }
  [[nodiscard]] long rows() const { return rows_; }
  [[nodiscard]] long cols() const { return columns_; }
  [[nodiscard]] long rowStride() const { return RowMajor ? columns_ : 1; }
  [[nodiscard]] long colStride() const { return RowMajor ? 1 : rows_; }
  int& operator()(long row, long column) {
    return cells_[row * rowStride() + column * colStride()];
  }

 private:
  long rows_ = 0;
  long columns_ = 0;
  std::vector<int> cells_;
};
struct labelled_matrix : matrix<false> {
  int label;
};

}  // namespace

template <>
struct mpixx::type_map<account> {
  static constexpr auto members(const account& each) {
    return std::tie(static_cast<const particle&>(each), each.owner_);
  }
};
template <>
struct mpixx::type_map<colour> : mpixx::as_bytes {};
template <>
struct mpixx::type_map<ratio> {
  static void save(writer& out, const ratio& each) { out(each.above(), each.below()); }
  static ratio load(reader& in) { return {in.get<int>(), in.get<int>()}; }
};
template <>
struct mpixx::type_map<forgetful> {
  static void save(writer& out, const forgetful& /*each*/) { out(1); }
  static forgetful load(reader& /*in*/) { return {}; }
};
template <>
struct mpixx::buffer_map<field> {
  static auto view(auto& each) { return std::span{each.raw()}; }
  static void resize(field& each, std::size_t cells) { each.reallocate(cells); }
};
template <>
struct mpixx::buffer_map<fixed_field> {
  static auto view(auto& each) { return std::span{each.cells}; }
};

static_assert(transmittable<charged> && transmittable<colour> && transmittable<std::bitset<99>> &&
              transmittable<std::chrono::sys_days> && transmittable<std::chrono::year_month_day>);
static_assert(!is_encodable<linked>() && !is_encodable<named>() && !is_encodable<viewing>() &&
              !is_encodable<labelled_matrix>());
static_assert(!is_encodable<std::unique_ptr<shape>>() && !is_encodable<std::unique_ptr<int[]>>() &&
              !is_encodable<std::shared_ptr<int>>());
static_assert(!is_encodable<linked_after_default>() && !is_encodable<listed>());
static_assert(mpixx::detail::member_count<widest> == 64 && !is_encodable<too_wide>());
static_assert(!mpixx::detail::same_elements<std::chrono::seconds, std::chrono::milliseconds>());

TEST_CASE_METHOD(ring, "a plain struct with a base keeps the members of both") {
  const charged mine{{{1, 2, 3}, rank, 'c'}, {0.5, 1.5}, 5, 9s};
  const charged last = comm.allgather(mine).back();
  CHECK((last.id == size - 1 && last.charges[1] == 1.5 && last.level == 5 && last.age == 9s));
  CHECK(comm.broadcast(weighted_edge{{1, 2}, rank + 7}, root{0}).weight == 7);
}

TEST_CASE_METHOD(ring, "receiving into a base leaves the derived class's members alone") {
  static_assert(sizeof(marked) == sizeof(counted));
  marked mine{{{}, rank + 5}, rank};
  comm.broadcast(static_cast<counted&>(mine), root{0});
  CHECK((mine.count == 5 && mine.mark == rank));
  const std::vector<counted> several(many / 10, {{}, rank});
  CHECK(comm.allgather(several).back().count == size - 1);
  const auto add = [](counted left, const counted& right) {
    return left.count += right.count, left;
  };
  CHECK(comm.allreduce(several, add).back().count == size * (size - 1) / 2);
}

TEST_CASE_METHOD(ring, "the bytes of a class are never added one by one") {
  using enum mpixx::predefined_reduction;
  CHECK(error_of([&] { return comm.allreduce(200ms, sum); }) == errc::op);
  const mpixx::window<std::chrono::milliseconds> times{comm, 1};
  const auto epoch = times.lock(rank);
  CHECK(error_of([&] { epoch.accumulate(200ms, mpixx::at{0}, sum); }) == errc::op);
  epoch.accumulate(300ms, mpixx::at{0}, replace);
  epoch.flush();
  CHECK(epoch.get(mpixx::at{0}).count() == 300);
}

TEST_CASE_METHOD(ring, "a type map reaches private members and bases") {
  CHECK(comm.broadcast(account{rank, std::string(rank + 1, 'o')}, root{0}) == account{0, "o"});
  CHECK(comm.allreduce(colour{2}, std::plus{}) == colour{2 * size});
}

TEST_CASE_METHOD(ring, "times and bit sets travel and are reduced") {
  CHECK(comm.allreduce(1.5ms, std::plus{}) == size * 1.5ms);
  const std::chrono::sys_days day{std::chrono::days{rank}};
  CHECK(comm.allreduce(day, mpixx::maximum{}).time_since_epoch().count() == size - 1);
  const auto date = 2024y / 2 / 29;
  CHECK(comm.send_receive<std::chrono::year_month_day>(date, next, previous) == date);
  CHECK(comm.allreduce(std::bitset<99>{}.set(98 - rank), std::bit_or{}).count() == size + 0U);
}

TEST_CASE_METHOD(ring, "a tree of unique pointers arrives with its shape") {
  branch tree{rank, std::make_unique<branch>(2), {}};
  tree.left->right = std::make_unique<branch>(3);
  const auto got = comm.send_receive<branch>(tree, next, previous);
  REQUIRE((got.value == previous.rank && got.left && !got.right));
  REQUIRE((got.left->value == 2 && !got.left->left && got.left->right));
  CHECK(got.left->right->value == 3);
}

TEST_CASE_METHOD(ring, "save and load serve a class with no default constructor") {
  CHECK(comm.send_receive<ratio>(ratio{rank, 7}, next, previous) == ratio{previous.rank, 7});
  CHECK(comm.allgather(ratio{rank, 7}).back() == ratio{size - 1, 7});
  const std::map<int, std::optional<ratio>> table{{1, ratio{2, 3}}, {4, {}}};
  CHECK(comm.send_receive<std::map<int, std::optional<ratio>>>(table, next, previous) == table);
  CHECK(error_of([&] { return comm.allgather(forgetful{}); }) == errc::type);
}

TEST_CASE_METHOD(ring, "a buffer map makes any container a buffer") {
  field mine;
  mine.raw() = ascending(3, rank);
  CHECK(mpixx::detail::buffer_of(mine).base == static_cast<void*>(mine.raw().data()));
  CHECK(comm.send_receive<field>(mine, next, previous).raw() == ascending(3, previous.rank));
  field roomy;
  roomy.reallocate(9);
  auto exchange = comm.start_send_receive(mine, next, std::move(roomy), previous);
  CHECK(exchange.get().raw() == ascending(3, previous.rank));
  CHECK(comm.allgatherv(mine).back() == size + 1);
  comm.allreduce(mine, mpixx::minimum{}, mpixx::in_place);
  CHECK(mine.raw() == ascending(3, 0));
  CHECK(comm.broadcast(std::pair{rank, rank == 0 ? mine : field{}}, root{0}).second.raw() ==
        ascending(3, 0));
}

TEST_CASE_METHOD(ring, "a matrix keeps its indices, however each side stores it") {
  matrix<true> in_rows{2, 3};
  std::iota(in_rows.data(), in_rows.data() + 6, 0);
  matrix<false> in_columns{2, 3};
  comm.send_receive(in_rows, next, in_columns, previous);
  const mpixx::request sending = comm.start_send(mpixx::owned(in_columns), next);
  comm.receive(in_columns, previous);
  CHECK((in_columns(0, 2) == 2 && in_columns(1, 0) == 3));
  matrix<true> grown = rank == 0 ? in_rows : matrix<true>{};
  comm.broadcastv(grown, root{0});
  REQUIRE((grown.rows() == 2 && grown.cols() == 3));
  CHECK(grown(1, 0) == 3);
}

TEST_CASE_METHOD(ring, "a container that cannot take the shape that arrives is refused") {
  std::tuple<fixed_field> unfit;
  CHECK(error_of([&] { comm.send_receive(std::tuple<field>{}, next, unfit, previous); }) ==
        errc::truncate);
}

TEST_CASE_METHOD(ring, "the clock, the machine and the job are known without mpi.h") {
  const double before = mpixx::wall_time();
  const std::chrono::duration<double> between = std::chrono::steady_clock::now().time_since_epoch();
  CHECK((before <= between.count() && between.count() <= mpixx::wall_time()));
  CHECK((mpixx::wall_tick() > 0 && mpixx::wall_tick() < 0.1));
  CHECK(!mpixx::processor_name().empty());
  CHECK(test_session().program_number() == 0);
  CHECK(test_session().universe_size() >= 1);
  comm.set_hints({{"colour", "red"}});
  CHECK(comm.hints().get("colour") == "red");
}
