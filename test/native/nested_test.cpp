// Strings in containers, containers in containers, and aggregates that hold either.
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <variant>

#include "test/native/world.hpp"

using mpixx::errc;
using mpixx::root;
using words = std::vector<std::string>;

namespace {

struct tree {
  std::string name;
  std::optional<particle> load;
  std::variant<int, std::string> note;
  std::map<std::string, std::list<double>> table;
  std::array<std::vector<bool>, 2> flags;
  std::vector<tree> children;

  friend bool operator==(const tree&, const tree&) = default;
};

tree tree_of(int rank) {
  const tree leaf{"leaf", particle{{1, 2, 3}, rank, 'k'}, "noted", {}, {}, {}};
  return {std::string(rank, 'n'), {},          rank, {{"a", {1.5, 2}}, {"", {}}},
          {{{true}, {}}},         {leaf, leaf}};
}

std::string word_of(int from, int to = 0) {
  return std::string(from * 3, static_cast<char>('a' + to));
}

words for_each_rank(int size, auto make) {
  words result;
  for (int rank = 0; rank < size; ++rank) result.push_back(make(rank));
  return result;
}

}  // namespace

TEST_CASE_METHOD(ring, "nested data arrives as it was sent") {
  CHECK(comm.send_receive<tree>(tree_of(rank), next, previous) == tree_of(previous.rank));
  const std::vector<std::vector<int>> rows{{}, ascending(many, 1), {7}};
  auto receiving = comm.start_receive<std::vector<std::vector<int>>>(previous);
  comm.send(rows, next);
  CHECK(receiving.get() == rows);

  words stale{"one", "two", "three"};
  auto sending = comm.start_send(std::vector<std::string_view>{"", "x"}, next);
  CHECK(comm.receive(stale, previous).source == previous.rank);
  CHECK(stale == words{"", "x"});
  CHECK(comm.send_receive<words>(words{}, next, previous).empty());
  CHECK(comm.receive<tree>(mpixx::from{mpixx::proc_null}) == tree{});
}

TEST_CASE_METHOD(ring, "sets and maps travel like ranges of their elements") {
  CHECK(comm.send_receive<std::set<int>>(std::vector{3, 1, 3}, next, previous) == std::set{1, 3});
  const std::map<int, double> sent{{1, 0.5}, {2, 4}};
  using pairs = std::vector<std::pair<int, double>>;
  CHECK(comm.send_receive<pairs>(sent, next, previous) == pairs{{1, 0.5}, {2, 4}});
  CHECK(comm.send_receive<std::map<int, double>>(sent, next, previous) == sent);
}

TEST_CASE_METHOD(ring, "a message that is not the nested type is refused") {
  const auto as_words = [&](const auto& sent) {
    comm.send(sent, next);
    return error_of([&] { return comm.receive<words>(previous); });
  };
  CHECK(as_words(std::uint64_t{1} << 60) == errc::type);
  CHECK(as_words('x') == errc::type);
  comm.send(words{"a", "b", "c"}, next);
  CHECK(error_of([&] { return comm.receive<std::array<std::string, 2>>(previous); }) == errc::type);
}

TEST_CASE_METHOD(ring, "collectives return nested data") {
  const root last{size - 1};
  const words everyones = for_each_rank(size, [](int each) { return word_of(each); });
  CHECK(comm.broadcast(tree_of(rank), last) == tree_of(size - 1));
  CHECK(comm.allgather(std::array{word_of(rank)}) == everyones);
  CHECK(comm.gather(tree_of(rank), last).size() == (rank == size - 1 ? size : 0U));
  CHECK(comm.allgatherv(words(rank, "w")).part(size - 1).size() == size - 1U);
  CHECK(comm.scatter(rank == size - 1 ? everyones : words{}, last) == word_of(rank));
  const mpixx::counts all_the_last{std::vector(size, 1), std::vector(size, size - 1)};
  CHECK(comm.scatterv(everyones, all_the_last, last) == words{everyones.back()});

  const words sent = for_each_rank(size, [&](int to) { return word_of(rank, to); });
  CHECK(comm.alltoall(sent) == for_each_rank(size, [&](int from) { return word_of(from, rank); }));
  CHECK(comm.alltoallv(std::vector(size, sent)).part(size - 1).back() ==
        word_of(size - 1, size - 1));

  const mpixx::cartesian_communicator line{comm, {{.periodic = true}}};
  const words around{word_of(previous.rank), word_of(next.rank)};
  CHECK(line.neighbor_allgather(words{word_of(rank)}) == around);
  CHECK(line.neighbor_alltoall(words(2, word_of(rank))) == around);
}

TEST_CASE_METHOD(ring, "pending collectives return nested data") {
  const root last{size - 1};
  const words everyones = for_each_rank(size, [](int each) { return word_of(each); });
  const mpixx::counts one_each{std::vector(size, 1)};
  auto all = comm.start_allgatherv(words{word_of(rank)});
  auto grown = comm.start_broadcastv(tree_of(rank), last);
  CHECK(comm.start_broadcastv(word_of(rank), last).get() == everyones.back());
  CHECK(comm.start_scatterv(everyones, one_each, last).get() == words{word_of(rank)});
  CHECK(comm.start_alltoallv(words(size, word_of(rank)), one_each).get() == everyones);
  CHECK(comm.start_alltoallv(std::vector(size, words{word_of(rank)})).get() == everyones);
  CHECK(comm.start_gatherv(words{word_of(rank)}, last).get() ==
        (rank == size - 1 ? everyones : words{}));
  CHECK(grown.get() == tree_of(size - 1));
  CHECK(all.get() == everyones);
}

TEST_CASE_METHOD(ring, "an owned container is the same message as a borrowed one") {
  const mpixx::request sending = comm.start_send(mpixx::owned(ascending(3, 1)), next);
  CHECK(comm.receive<std::vector<int>>(previous) == ascending(3, 1));
}

TEST_CASE_METHOD(ring, "maps are merged key by key, unless the function takes two of them") {
  using histogram = std::map<std::string, int>;
  const histogram mine{{"all", 1}, {word_of(rank), rank}};
  histogram total{{"all", size}};
  for (int each = 0; each < size; ++each) total[word_of(each)] = each;
  CHECK(comm.allreduce(mine, std::plus{}) == total);
  const auto add_all = [](auto sum, const auto& more) {
    for (const auto& [word, count] : more) sum[word] += count;
    return sum;
  };
  CHECK(comm.allreduce(mine, mpixx::commutative{add_all}) == total);

  using table = std::map<int, std::map<int, double>>;
  table least{{1, {{2, 5.0 - rank}, {3, rank}}}};
  comm.allreduce(least, mpixx::minimum{}, mpixx::in_place);
  CHECK(least == table{{1, {{2, 6.0 - size}, {3, 0}}}});
  using rows = std::vector<std::vector<int>>;
  CHECK(comm.allreduce(rows{{1, 2}, {}}, std::plus{}) == rows{{size, 2 * size}, {}});
}

TEST_CASE_METHOD(ring, "the maximum of vectors is taken element by element, and of strings whole") {
  using timings = std::map<int, std::vector<int>>;
  CHECK(comm.allreduce(timings{{1, {rank, 9 - rank}}}, mpixx::maximum{}) ==
        timings{{1, {size - 1, 9}}});
  using rows = std::vector<std::vector<int>>;
  CHECK(comm.allreduce(rows{{rank, 9 - rank}}, mpixx::minimum{}) == rows{{0, 10 - size}});
  const std::vector<std::string> names{rank == 0 ? "ba" : "azz"};
  CHECK(comm.allreduce(names, mpixx::maximum{}).front() == "ba");
}

TEST_CASE_METHOD(ring, "a function that takes containers of plain elements gets them whole") {
  const auto join = [](std::vector<int> left, const std::vector<int>& right) {
    left.insert(left.end(), right.begin(), right.end());
    return left;
  };
  CHECK(comm.scan(std::vector{rank}, join) == ascending(rank + 1, 0));
  const auto unite = [](std::set<int> left, std::set<int> right) {
    left.merge(right);
    return left;
  };
  CHECK(std::ssize(comm.allreduce(std::set{-1, rank}, unite)) == size + 1);
}

TEST_CASE_METHOD(ring, "a nested reduction that fails on one rank fails on all that need it") {
  if (size == 1) return;
  const errc outcome =
      error_of([&] { return comm.allreduce(words(rank == size - 1 ? 2 : 1), std::plus{}); });
  CHECK((outcome == errc::count || outcome == errc::op));
  CHECK(comm.allreduce(words{"x"}, std::plus{}) == words{std::string(size, 'x')});
}

TEST_CASE_METHOD(ring, "collectives of no nested elements give none") {
  CHECK(comm.broadcast(words(rank), root{0}).empty());
  CHECK(comm.gather(words{}, root{0}).empty());
  CHECK(comm.start_allgather(words{}).get().empty());
  CHECK(comm.alltoall(words{}).empty());
  CHECK(comm.allreduce(std::map<int, int>{}, std::plus{}).empty());
}

TEST_CASE_METHOD(ring, "storage for nested data is never resized by a collective") {
  words room(2 * size);
  CHECK(error_of([&] { comm.allgather(words{"one"}, mpixx::into(room)); }) == errc::type);
  std::string one;
  comm.scatter(std::vector<std::string_view>(size, "seen"), root{0}, mpixx::into(one));
  CHECK(one == "seen");
}

TEST_CASE_METHOD(ring, "a receive by value gives its status in every form") {
  using numbers = mpixx::with_status<std::vector<int>>;
  auto number = comm.start_receive<mpixx::with_status<int>>(previous, mpixx::tag{1});
  auto several = comm.start_receive<numbers>(previous, mpixx::tag{2});
  for (const int label : {1, 2, 3}) comm.send(rank, next, mpixx::tag{label});
  const auto [last, status] = comm.receive<numbers>(mpixx::from{mpixx::any_source});
  CHECK((last == std::vector{previous.rank} && status.source == previous.rank && status.tag == 3));
  const auto first = number.get();
  CHECK((first.value == previous.rank && first.status.tag == 1));
  CHECK(several.get().status.bytes == sizeof(int));
}

TEST_CASE_METHOD(ring, "a persistent exchange of plain data runs again and again") {
  std::vector<int> mine(many);
  std::vector<int> theirs(many);
  mpixx::request exchange = comm.persistent_send_receive(mine, next, theirs, previous);
  for (const int round : {0, 10, 20}) {
    std::iota(mine.begin(), mine.end(), rank + round);
    exchange.start();
    CHECK(exchange.wait().source == previous.rank);
    CHECK(theirs == ascending(many, previous.rank + round));
  }
}

TEST_CASE_METHOD(ring, "a receive of nested data that nothing matches is cancelled") {
  words room{"kept"};
  mpixx::request receiving = comm.persistent_receive(room, previous);
  receiving.start();
  receiving.cancel();
  CHECK(receiving.wait().cancelled);
  receiving.start();  // Its destructor cancels this run.
  auto exchange = comm.start_send_receive(room, mpixx::to{mpixx::proc_null}, room, previous);
  exchange.cancel();
  CHECK(exchange.wait().cancelled);
  CHECK(room == words{"kept"});
}
