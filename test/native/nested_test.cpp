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
