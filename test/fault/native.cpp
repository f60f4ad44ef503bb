// The scenes of api_test.py, for five ranks.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <source_location>
#include <stdexcept>
#include <string>
#include <vector>

#include "mpixx/algorithms/checkpoint.hpp"
#include "mpixx/algorithms/halo_exchange.hpp"
#include "mpixx/algorithms/sparse_exchange.hpp"
#include "mpixx/algorithms/with_recovery.hpp"
#include "mpixx/async.hpp"

namespace {

using namespace mpixx;  // NOLINT(google-build-using-namespace)
using here = std::source_location;
using words = std::vector<std::string>;

constexpr int victim = 4;
int seed = 0;

void require(bool holds, here place = here::current()) {
  if (holds) return;
  std::fprintf(stderr, "line %u does not hold\n", place.line());
  std::_Exit(77);
}

template <class Error = process_failure>
Error error_of(const std::function<void()>& call, here place = here::current()) {
  try {
    call();
  } catch (const Error& problem) {
    return problem;
  }
  require(false, place);
  std::abort();
}

void require_loss(const std::function<void()>& call, here place = here::current()) {
  const process_failure problem = error_of(call, place);
  require(problem.code() == errc::proc_failed && problem.ranks() == std::vector{victim}, place);
}

bool says(const std::exception& problem, std::string_view part) {
  return std::string_view{problem.what()}.find(part) != std::string_view::npos;
}

void die() { static_cast<void>(std::raise(SIGKILL)); }

/// A rank dies once every other has come here.
void lose(const communicator& ranks, int lost = victim) {
  if (ranks.rank() != lost) return ranks.send(0, to{lost}, tag{99});
  for (int each = 0; each < ranks.size(); ++each) {
    if (each != lost) static_cast<void>(ranks.receive<int>(from{each}, tag{99}));
  }
  die();
}

words joined(words left, const words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

void forms(const session& own) {
  const communicator world = own.world();
  const words mine{"a", "bc"};
  words room;
  int number = 0;
  request persistent = world.persistent_receive(number, from{victim});
  request nested_persistent = world.persistent_allreduce(mine, joined, into(room));
  request wildcard = world.start_receive(number, from{any_source}, tag{7});
  request probe = world.start_probe(from{victim}, tag{7});
  // The victim never joins these, and each waits in another of its stages.
  pending<words> gathering;
  pending<gathered<int>> counting;
  if (world.rank() != victim) {
    gathering = world.start_allreduce(mine, joined);
    counting = world.start_allgatherv(std::vector{1, 2});
  }
  lose(world);
  require_loss([&] { wildcard.wait(); });
  require(!wildcard && own.survives_failures() && world.failed_ranks() == std::vector{victim});
  require_loss([&] { probe.wait(); });
  require_loss([&] { static_cast<void>(gathering.get()); });
  require_loss([&] { static_cast<void>(counting.get()); });
  require_loss([&] { world.send(mine, to{victim}, tag{0}, send_mode::synchronous); });
  require_loss([&] { world.receive(room, from{victim}); });
  require_loss([&] { world.send_receive(mine, to{victim}, room, from{victim}); });
  require_loss([&] { static_cast<void>(world.allreduce(mine, joined)); });
  require_loss([&] { world.broadcast(room, root{0}); });
  require_loss([&] { static_cast<void>(world.duplicate()); });
  for (request* each : {&persistent, &nested_persistent, &persistent, &nested_persistent}) {
    require_loss([&] { each->start(), each->wait(); });
  }

  int handlers = 0;
  const auto expect_loss = [&](const completion_error& problem, auto&&... /*result*/) {
    require_loss([&] { std::rethrow_exception(problem.exception()); });
    ++handlers;
  };
  world.async_receive<words>(from{victim}, expect_loss);
  world.async_barrier(expect_loss);
  world.async_agree(1, expect_loss);
  world.async_shrink([&](const completion_error& problem, const communicator& fewer) {
    require(!problem && fewer.size() == 4);
    ++handlers;
  });
  own.run();
  require(handlers == 4);
}

void members(const session& own) {
  const communicator world = own.world();
  require(world.agree(~(1 << world.rank())) == ~31 && world.failed_group().empty());
  lose(world);
  require_loss([&] { static_cast<void>(world.agree(1)); });
  require(world.acknowledge_failures(0) == 0 && world.acknowledge_failures() == 1);
  require(world.start_agree(~(1 << world.rank())).get() == ~15 && !world.is_revoked());
  require(world.agree(1) == 1);
  if (world.rank() == 2) world.revoke();
  const process_failure problem =
      error_of([&] { static_cast<void>(world.receive<int>(from{world.rank()})); });
  require(problem.code() == errc::revoked && world.is_revoked());
  for (const communicator& fewer : {world.shrink(), world.start_shrink().get()}) {
    require(fewer.allreduce(fewer.rank(), std::plus{}) == 6);
  }
}

/// Ranks that are left in the middle of a call on a hidden duplicate must hear of a revocation.
void hidden_duplicates(const session& own) {
  const communicator ranks = own.world().duplicate();
  const cartesian_communicator line{own.world(), {{}}};
  std::array<int, 3> cells{};
  halo_exchange halos{line, strided_span<int, 1>{cells, {3}}};
  sparse_exchange exchange{ranks};
  const words mine{"a"};
  words sum;
  request reduction = ranks.persistent_allreduce(mine, joined, into(sum));
  own.world().barrier();
  if (ranks.rank() == 0) {
    ::usleep(50'000);
    ranks.revoke();
    ::usleep(50'000);
    return line.revoke();
  }
  require(error_of([&] { reduction.start(), reduction.wait(); }).code() == errc::revoked);
  require(error_of([&] { static_cast<void>(exchange(std::map<int, int>{})); }).code() ==
          errc::revoked);
  require(error_of([&] {
            while (true) halos();
          }).code() == errc::revoked);
}

void unwinding(const session& own) {
  const communicator world = own.world();
  const window<int> outlasting{world, 1};
  const file open{world, "/dev/null", open_mode::read_only};
  require_loss([&] {
    const communicator ranks = world.duplicate();
    const window<int> memory{ranks, 1};
    const window<int> locked{ranks, 1};
    const file log{ranks, "/dev/null", open_mode::read_only};
    std::vector<int> large(1 << 20);
    std::vector<int> sums(1 << 20);
    const auto fenced = memory.fence();
    const auto shared = locked.lock_all();
    if (world.rank() == victim) lose(world);
    const request to_dead = ranks.start_send(large, to{victim});
    const request to_living = ranks.start_send(large, to{(ranks.rank() + 1) % victim});
    const request reduction = ranks.start_allreduce(large, std::plus{}, into(sums));
    const pending<int> value = ranks.start_receive<int>(from{any_source}, tag{5});
    lose(world);
    static_cast<void>(world.receive<int>(from{victim}));
  });
  require(outlasting.failed_ranks() == std::vector{victim});
  if (world.rank() == 0) outlasting.revoke(), open.revoke();
  while (!outlasting.is_revoked() || !open.is_revoked()) ::usleep(1000);
}

/// No other rank ever joins the collective that rank 0 leaves.
void abandoned_collective(const session& own) {
  const communicator ranks = own.world().duplicate();
  if (ranks.rank() != 0) {
    require(error_of([&] { static_cast<void>(ranks.receive<int>(from{0})); }).code() ==
            errc::revoked);
    return;
  }
  error_of<std::logic_error>([&] {
    std::vector<int> data(9);
    const request left = ranks.start_broadcast(data, root{1});
    throw std::logic_error{"leaving"};
  });
}

/// The first death leaves ranks waiting for living ones, on communicators that the step has made.
/// The second comes during the recovery.
void retry(const session& own) {
  const communicator world = own.world();
  communicator comm = world;
  int attempts = 0;
  const int sum = with_recovery(comm, [&](const communicator& ranks) {
    ++attempts;
    const communicator half = ranks.split(ranks.rank() / 3).duplicate();
    const window<int> memory{half, 1};
    if (ranks.size() == 5) {
      lose(ranks);
      if (ranks.rank() == 1)
        error_of([&] { static_cast<void>(half.receive<int>(from{0})); }), die();
      if (ranks.rank() != 2) static_cast<void>(half.receive<int>(from{1}));
    }
    return ranks.allreduce(world.rank(), std::plus{});
  });
  require(sum == 0 + 2 + 3 && comm.size() == 3 && attempts == 2);
}

void foreign_exception(const session& own) {
  communicator comm = own.world();
  const auto step = [](const communicator& ranks) {
    if (ranks.rank() == 2) throw std::domain_error{"no such root"};
    ranks.barrier();
  };
  if (comm.rank() == 2) {
    error_of<std::domain_error>([&] { with_recovery(comm, step); });
  } else {
    const auto problem = error_of<error>([&] { with_recovery(comm, step); });
    require(problem.code() == errc::other && says(problem, "on rank 2: no such root"));
  }
  comm.revoke();
  require(with_recovery(comm, [](auto& ranks) { return ranks.allreduce(1, std::plus{}); }) == 5);
}

void failure_elsewhere(const session& own) {
  const communicator world = own.world();
  communicator comm = world.split(world.rank() == victim ? 1 : 0);
  lose(world);
  const process_failure problem = error_of([&] {
    with_recovery(comm, [&](const communicator& ranks) {
      if (ranks.rank() == 1) static_cast<void>(world.receive<int>(from{victim}));
    });
  });
  require(says(problem, "rank 4 has failed") && comm.allreduce(1, std::plus{}) == 4);
}

using notes = std::map<std::string, std::vector<int>>;

notes notes_of(int rank, int round) {
  return {{"round", {round}}, {"rank", std::vector(rank * 9000, rank)}};
}

/// Checks that the ranks have every part once, all of one round, and gives that round.
int check_parts(const communicator& ranks, const std::map<int, notes>& parts) {
  const int round =
      ranks.allreduce(parts.empty() ? 0 : parts.begin()->second.at("round")[0], maximum{});
  int seen = 0;
  for (const auto& [rank, part] : parts) {
    require(part == notes_of(rank, round));
    seen += 1 << (3 * rank);
  }
  seen = ranks.allreduce(seen, std::plus{});
  require(seen == 011111 || seen == 01111 || seen == 0111);
  return round;
}

void checkpoints(const session& own) {
  const communicator world = own.world();
  checkpoint<notes> two{2};
  checkpoint<notes> one;
  require(!two.restore(world));
  require(error_of<error>([] { checkpoint<int>{0}; }).code() == errc::arg);
  require(
      says(error_of<error>([&] { checkpoint<int>{1 + world.rank()}.save(world, 0); }), "copies"));
  for (const int round : {1, 2}) two.save(world, notes_of(world.rank(), round));
  one.save(world, notes_of(world.rank(), 1));
  require(one.restore(world) == std::map<int, notes>{{world.rank(), notes_of(world.rank(), 1)}});
  require(world.agree(1) == 1);
  if (world.rank() >= 3) die();
  error_of([&] { two.save(world, notes_of(world.rank(), 3)); });

  const communicator fewer = world.shrink();
  const auto parts = two.restore(fewer).value();
  require(check_parts(fewer, parts) == 2 && parts.contains(world.rank()) && parts.size() <= 2);
  const auto problem = error_of<error>([&] { static_cast<void>(one.restore(fewer)); });
  require(problem.code() == errc::other && says(problem, "the part of rank 3 has gone"));
}

/// Rank 0 stands by, and then takes the place of the rank that has died.
void newcomer(const session& own) {
  const communicator world = own.world();
  const communicator workers = world.split(world.rank() == 0 ? undefined : 0);
  checkpoint<notes> saved;
  if (workers) saved.save(workers, notes_of(workers.rank(), 1));
  lose(world, 2);
  const communicator all = world.shrink();
  const auto parts = saved.restore(all).value();
  require(check_parts(all, parts) == 1 && parts.size() == 1);
  require(parts.contains(workers ? workers.rank() : 1));
}

/// Two ranks die at seeded moments, while all do little but save and recover.
void deaths_while_saving(const session& own) {
  communicator comm = own.world();
  std::mt19937 random(seed);
  const int first = static_cast<int>(random() % 5);
  const int second = (first + 1 + static_cast<int>(random() % 4)) % 5;
  const auto start = 1 + random() % 20'000;
  const auto gap = random() % 2 == 0 ? random() % 2000 : random() % 40'000;
  require(comm.agree(1) == 1);
  if (comm.rank() == first) ::ualarm(start, 0);
  if (comm.rank() == second) ::ualarm(start + gap, 0);
  checkpoint<notes> saved{2};
  int last_saved = 0;
  with_recovery(comm, [&](const communicator& ranks) {
    const auto parts = saved.restore(ranks);
    int round = parts ? check_parts(ranks, *parts) : 0;
    require(round >= last_saved);
    while (ranks.size() > 3) {
      ++round;
      saved.save(ranks, notes_of(ranks.rank(), round));
      last_saved = round;
    }
  });
}

/// Rank 0 leaves the step before it closes, and keeps its window. Later steps throw just after
/// theirs has gone.
void window_outside_the_step(const session& own) {
  communicator comm = own.world();
  std::optional<window<int>> kept;
  with_recovery(comm, [&](const communicator& ranks) {
    kept.emplace(ranks, 4);
    ranks.barrier();
    if (ranks.rank() == victim) static_cast<void>(std::raise(SIGKILL));
    if (ranks.rank() == 0 && ranks.size() > victim)
      static_cast<void>(ranks.receive<int>(from{victim}));
    kept.reset();
  });
  require(comm.size() == victim);
  for (int round = 0; round < 200; ++round) {
    error_of<std::runtime_error>([&] {
      with_recovery(comm, [&](const communicator& ranks) {
        {
          const window<int> brief{ranks, 4};
        }
        if (ranks.rank() == round % ranks.size()) throw std::runtime_error{"after the window"};
      });
    });
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const std::map<std::string, void (*)(const session&)> scenes{
      {"abandoned_collective", abandoned_collective},
      {"checkpoints", checkpoints},
      {"deaths_while_saving", deaths_while_saving},
      {"failure_elsewhere", failure_elsewhere},
      {"foreign_exception", foreign_exception},
      {"forms", forms},
      {"hidden_duplicates", hidden_duplicates},
      {"members", members},
      {"newcomer", newcomer},
      {"retry", retry},
      {"unwinding", unwinding},
      {"window_outside_the_step", window_outside_the_step}};
  if (count > 2) seed = std::stoi(arguments[2]);
  int rank = 0;
  {
    const session own;
    rank = own.world().rank();
    scenes.at(arguments[1])(own);
  }
  std::printf("finished %d\n", rank);
} catch (const std::exception& problem) {
  std::fprintf(stderr, "uncaught: %s\n", problem.what());
  return 1;
}
