// Random nested values go through every call and form. Each rank can work out any other's value
// from the seed, and so knows what must arrive.
#include <algorithm>
#include <bitset>
#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <functional>
#include <list>
#include <map>
#include <mpixx/async.hpp>
#include <random>
#include <set>
#include <variant>

#include "test/native/world.hpp"

using mpixx::counts;
using mpixx::errc;
using mpixx::in_place;
using mpixx::into;
using mpixx::root;

namespace {

struct node;
using nodes = std::vector<node>;

/// Travels through `save` and `load`.
struct sealed {
  std::shared_ptr<const std::string> text = std::make_shared<std::string>();
  bool operator==(const sealed& other) const { return *text == *other.text; }
};

/// The variant makes the type of each level a random choice too.
struct node {
  std::variant<std::monostate, particle, std::string, std::chrono::seconds, std::bitset<70>, sealed,
               std::optional<double>, std::set<int>, std::vector<bool>, nodes, std::list<nodes>,
               std::map<std::string, nodes>, std::tuple<char, nodes, std::array<std::string, 2>>>
      value;
  bool operator==(const node&) const = default;
};

}  // namespace

template <>
struct mpixx::type_map<sealed> {
  static void save(writer& out, const sealed& each) { out(*each.text); }
  static sealed load(reader& in) { return {std::make_shared<std::string>(in.get<std::string>())}; }
};

namespace {

node random_node(std::mt19937& random, int depth) {
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  // One text in fifty is too long for an eager message.
  const auto text = [&] {
    return std::string(below(50) == 0 ? 70'000 : below(9), 'a' + below(26));
  };
  const auto children = [&] {
    nodes made(below(4));
    for (node& each : made) each = random_node(random, depth - 1);
    return made;
  };
  // clang-format off
  switch (depth == 0 ? below(9) : below(3) != 0 ? 9 + below(4) : below(9)) {
    case 0: return {};
    case 1: return {particle{{0.5 * below(99), 1, 2}, below(999), 'p'}};
    case 2: return {text()};
    case 3: return {std::chrono::seconds{random()}};
    case 4: return {std::bitset<70>{random()} << 37};
    case 5: return {sealed{std::make_shared<std::string>(text())}};
    case 6: return {below(2) == 0 ? std::optional<double>{} : below(99)};
    case 7: return {std::set{below(5), below(5), below(5)}};
    case 8: return {std::vector<bool>(below(20), below(2) == 0)};
    case 9: return {children()};
    case 10: return {std::list<nodes>(below(3), children())};
    case 11: return {std::map<std::string, nodes>{{text(), children()}, {text(), children()}}};
    default: return {std::tuple{'t', children(), std::array{text(), text()}}};
  }
  // clang-format on
}

/// Joins two values. It is associative, and shows any change in the order of its operands.
node chain(node left, node right) {
  nodes& all = std::get<nodes>(left.value);
  for (node& each : std::get<nodes>(right.value)) all.push_back(std::move(each));
  return left;
}

using handler = std::function<void(mpixx::completion_error)>;

struct seeded : ring {
  void seed_with(int chosen) {
    seed = chosen;
    origin = root{seed % size};
  }

  [[nodiscard]] node value(int from, int to = 0, int index = 0) const {
    std::seed_seq sequence{seed, from, to, index};
    std::mt19937 random{sequence};
    return random_node(random, 3);
  }
  /// What goes from one rank to another: two values, or if it is `varying`, up to two.
  [[nodiscard]] nodes part(int from, int to, bool varying) const {
    nodes made(varying ? (seed + from + to) % 3 : 2);
    for (int index = 0; node& each : made) each = value(from, to, index++);
    return made;
  }
  [[nodiscard]] nodes joined(const std::function<nodes(int)>& part_of, int parts) const {
    nodes all;
    for (int each = 0; each < parts; ++each) std::ranges::move(part_of(each), back_inserter(all));
    return all;
  }
  [[nodiscard]] nodes sent_by(int from, bool varying) const {
    return joined([&](int to) { return part(from, to, varying); }, size);
  }
  [[nodiscard]] nodes sent_to(int to, bool varying) const {
    return joined([&](int from) { return part(from, to, varying); }, size);
  }
  /// The sizes of the varying parts to or from a rank.
  [[nodiscard]] counts sizes(int other) const {
    std::vector<std::size_t> all(size);
    for (int each = 0; each < size; ++each) all[each] = part(each, other, true).size();
    return counts{all};
  }
  /// The reduction of the ranks from `first` to before `end`, for the elements from `index` on.
  [[nodiscard]] nodes chained(int first, int end, int index, int length) const {
    nodes all(length, node{nodes{}});
    for (node& each : all) {
      for (int from = first; from < end; ++from) each = chain(each, {nodes{value(from, index)}});
      ++index;
    }
    return all;
  }

  int seed = 0;
  root origin{0};
};

void await(const std::function<void(handler)>& start) {
  bool succeeded = false;
  start([&](const mpixx::completion_error& problem) { succeeded = !problem; });
  test_session().run();
  CHECK(succeeded);
}

void run(mpixx::request& persistent) {
  persistent.start();
  persistent.wait();
}

nodes flat(nodes all) { return all; }
nodes flat(std::optional<nodes> all) { return std::move(all).value_or(nodes{}); }

}  // namespace

// Runs a collective in its four forms: two that return the result, and two into storage.
#define CHECK_FORMS(on, call, expected, ...)                  \
  {                                                           \
    INFO(#call);                                              \
    const nodes& right = expected;                            \
    CHECK(flat(on.call(__VA_ARGS__)) == right);               \
    CHECK(flat(on.start_##call(__VA_ARGS__).get()) == right); \
    CHECK_STORED(on, call, right, __VA_ARGS__)                \
  }
#define CHECK_STORED(on, call, right, ...)                                                   \
  {                                                                                          \
    nodes room((right).size());                                                              \
    await([&](handler done) { on.async_##call(__VA_ARGS__, into(room), std::move(done)); }); \
    CHECK(room == (right));                                                                  \
    mpixx::request repeated = on.persistent_##call(__VA_ARGS__, into(room));                 \
    for (int round = 0; round < 2; ++round) {                                                \
      std::ranges::fill(room, node{});                                                       \
      run(repeated);                                                                         \
      CHECK(room == (right));                                                                \
    }                                                                                        \
  }

TEST_CASE_METHOD(seeded, "random nested values arrive in every form of message") {
  seed_with(GENERATE(1, 2, 3, 4, 5, 6, 7, 8));
  node mine = value(rank);
  const node theirs = value(previous.rank);
  using reported = mpixx::with_status<node>;
  const mpixx::from anyone{mpixx::any_source};
  const mpixx::tag seven{7};

  const auto [got, status] = comm.send_receive<reported>(mine, next, anyone, seven, seven);
  CHECK((got == theirs && status.source == previous.rank && status.tag == 7));
  comm.barrier();
  CHECK(comm.start_send_receive<node>(mine, next, previous).get() == theirs);
  reported arrived;
  comm.async_send_receive<reported>(mine, next, previous,
                                    [&](const auto&, reported all) { arrived = std::move(all); });
  test_session().run();
  CHECK((arrived.value == theirs && arrived.status.source == previous.rank));

  node room;
  CHECK(comm.send_receive(mine, next, room, previous).source == previous.rank);
  CHECK(room == theirs);
  room = mine;
  comm.send_receive_replace(room, next, previous);
  CHECK(room == theirs);

  mpixx::request exchange = comm.persistent_send_receive(mine, next, room, previous);
  mpixx::request replace = comm.persistent_send_receive_replace(mine, next, previous);
  std::array pair{comm.persistent_send(mine, next), comm.persistent_receive(room, previous)};
  for (int round = 1; round < 4; ++round) {
    mine = value(rank, round);
    run(exchange);
    CHECK(std::exchange(room, {}) == value(previous.rank, round));
    mpixx::start_all(pair);
    mpixx::wait_all(pair);
    CHECK(room == value(previous.rank, round));
    run(replace);
    CHECK(mine == room);
  }
}

TEST_CASE_METHOD(seeded, "random nested values arrive in every form of broadcast") {
  seed_with(GENERATE(1, 2, 3, 4));
  CHECK(comm.broadcast(value(rank), origin) == value(origin.rank));
  CHECK(comm.start_broadcast(value(rank, 1), origin).get() == value(origin.rank, 1));
  node mine = value(rank, 2);
  await([&](handler done) { comm.async_broadcast(mine, origin, std::move(done)); });
  CHECK(mine == value(origin.rank, 2));
  mpixx::request repeated = comm.persistent_broadcast(mine, origin);
  for (const int round : {3, 4}) {
    mine = value(rank, round);
    run(repeated);
    CHECK(mine == value(origin.rank, round));
  }
}

TEST_CASE_METHOD(seeded, "random nested values are gathered and scattered in every form") {
  seed_with(GENERATE(1, 2, 3));
  const bool is_root = rank == origin.rank;
  const nodes two = part(rank, 0, false);
  const nodes some = part(rank, 0, true);
  const counts shares = sizes(0);
  CHECK_FORMS(comm, gather, is_root ? sent_to(0, false) : nodes{}, two, origin)
  CHECK_FORMS(comm, gatherv, is_root ? sent_to(0, true) : nodes{}, some, shares, origin)
  CHECK_FORMS(comm, allgather, sent_to(0, false), two)
  CHECK_FORMS(comm, allgatherv, sent_to(0, true), some, shares)
  CHECK(comm.start_allgatherv(some).get() == sent_to(0, true));

  const nodes dealt = is_root ? sent_to(0, true) : nodes{};
  const nodes dealt_equally = is_root ? sent_to(0, false) : nodes{};
  CHECK_FORMS(comm, scatterv, some, dealt, shares, origin)
  CHECK_STORED(comm, scatter, two, dealt_equally, origin)
  CHECK(comm.start_scatter(chained(0, 1, 0, size), origin).get() == chained(0, 1, rank, 1)[0]);

  nodes all = joined([&](int from) { return from == rank ? two : nodes(2); }, size);
  nodes at_root = is_root ? all : two;
  comm.allgather(all, in_place);
  CHECK(all == sent_to(0, false));
  comm.gather(at_root, origin, in_place);
  CHECK(at_root == (is_root ? all : two));
  if (!is_root) at_root = nodes(2);
  comm.scatter(at_root, origin, in_place);
  CHECK(at_root == (is_root ? all : two));
}

TEST_CASE_METHOD(seeded, "random nested values arrive in every form of all-to-all") {
  seed_with(GENERATE(1, 2, 3));
  nodes equal = sent_by(rank, false);
  nodes varying = sent_by(rank, true);
  const counts shares = sizes(rank);
  CHECK_FORMS(comm, alltoall, sent_to(rank, false), equal)
  CHECK_FORMS(comm, alltoallv, sent_to(rank, true), varying, shares, shares)
  comm.alltoallv(varying, {}, shares, in_place);
  CHECK(varying == sent_to(rank, true));

  std::vector<nodes> parts(size);
  std::vector<nodes> arrived(size);
  for (int to = 0; to < size; ++to) parts[to] = part(rank, to, true);
  mpixx::request repeated = comm.persistent_alltoallw(parts, arrived);
  run(repeated);
  CHECK(joined([&](int from) { return arrived[from]; }, size) == varying);
}

TEST_CASE_METHOD(seeded, "random nested values reach neighbours, and none comes from past an end") {
  seed_with(GENERATE(1, 2, 3));
  const mpixx::cartesian_communicator line{comm, {{}}};
  const auto around = [&](int lower_part, int upper_part) {
    return joined(
        [&](int side) {
          const int source = line.sources()[side];
          return source < 0 ? nodes(2) : part(source, side == 0 ? lower_part : upper_part, false);
        },
        2);
  };
  const nodes mine = part(rank, 0, false);
  const nodes both = joined([&](int side) { return part(rank, side, false); }, 2);
  const counts twos{2, 2};
  CHECK_FORMS(line, neighbor_allgather, around(0, 0), mine)
  CHECK_FORMS(line, neighbor_allgatherv, around(0, 0), mine, twos)
  CHECK_FORMS(line, neighbor_alltoall, around(1, 0), both)
  CHECK_FORMS(line, neighbor_alltoallv, around(1, 0), both, twos, twos)
}

TEST_CASE_METHOD(seeded, "random nested values are reduced in the order of the ranks") {
  seed_with(GENERATE(1, 2, 3));
  nodes mine = chained(rank, rank + 1, 0, size);
  const nodes total = chained(0, size, 0, size);
  const counts ones{std::vector(size, 1)};
  CHECK_FORMS(comm, allreduce, total, mine, chain)
  CHECK_FORMS(comm, reduce, rank == origin.rank ? total : nodes{}, mine, chain, origin)
  CHECK_FORMS(comm, scan, chained(0, rank + 1, 0, size), mine, chain)
  CHECK_FORMS(comm, exclusive_scan, rank == 0 ? nodes(size) : chained(0, rank, 0, size), mine,
              chain)
  CHECK_FORMS(comm, reduce_scatter_block, nodes{total[rank]}, mine, chain)
  CHECK_FORMS(comm, reduce_scatter, nodes{total[rank]}, mine, ones, chain)
  comm.allreduce(mine, chain, in_place);
  CHECK(mine == total);
}

TEST_CASE_METHOD(seeded, "persistent collectives of nested data start in any order") {
  nodes first(2 * size);
  nodes second(2 * size);
  std::array both{comm.persistent_allgather(part(rank, 0, false), into(first)),
                  comm.persistent_allgather(part(rank, 1, false), into(second))};
  both[rank % 2].start();
  both[1 - rank % 2].start();
  mpixx::wait_all(both);
  CHECK((first == sent_to(0, false) && second == sent_to(1, false)));
}

TEST_CASE_METHOD(seeded, "nested values pass between two groups") {
  if (size == 1) return;
  const bool alone = rank == 0;
  const mpixx::communicator inter =
      comm.split(alone ? 0 : 1).create_inter(root{0}, comm, mpixx::to{alone ? 1 : 0});
  const root lone{alone ? mpixx::this_root : 0};
  const nodes mine = chained(rank, rank + 1, 0, 2);
  const nodes others = alone ? chained(1, size, 0, 2) : chained(0, 1, 0, 2);
  CHECK(inter.allreduce(mine, chain) == others);
  CHECK(flat(inter.reduce(mine, chain, lone)) == (alone ? others : nodes{}));
  CHECK(inter.broadcast(value(rank), lone) == value(0));
  CHECK(std::ssize(inter.gather(mine, lone)) == (alone ? 2 * (size - 1) : 0));
  CHECK(error_of([&] { return inter.scan(mine, chain); }) == errc::comm);
}
