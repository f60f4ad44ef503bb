// Times the algorithms against their twins in algorithms_in_c.c, and checks that both agree.
//
// The two alternate in short rounds, and each is given the median of its slowest rank.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <mpixx/algorithms/halo_exchange.hpp>
#include <mpixx/algorithms/measurements.hpp>
#include <mpixx/algorithms/redistribute.hpp>
#include <mpixx/algorithms/reproducible_sum.hpp>
#include <mpixx/algorithms/sort.hpp>
#include <mpixx/algorithms/sparse_exchange.hpp>
#include <mpixx/c_handles.hpp>
#include <random>

#include "algorithms_in_c.h"

namespace {

using mpixx::communicator;

void expect(bool right) {
  if (!right) throw std::logic_error{"the two versions disagree"};
}

/// `prepare(version)` runs before each round, and is not timed.
template <class Native, class C, class Prepare = void (*)(int)>
void compare(
    const communicator& world, const std::string& name, int calls, Native native, C in_c,
    Prepare prepare = [](int) {}) {
  constexpr int rounds = 51;
  std::array<std::array<double, rounds>, 2> times{};
  const auto microseconds = [&](int version, auto& call) {
    prepare(version);
    world.barrier();
    const auto start = std::chrono::steady_clock::now();
    for (int each = 0; each < calls; ++each) call();
    const std::chrono::duration<double, std::micro> taken =
        std::chrono::steady_clock::now() - start;
    return world.allreduce(taken.count() / calls, mpixx::maximum{});
  };
  for (int round = 0; round < rounds; ++round) {
    times[0][round] = microseconds(0, native);
    times[1][round] = microseconds(1, in_c);
  }
  for (auto& each : times) std::ranges::sort(each);
  const double ours = times[0][rounds / 2];
  const double theirs = times[1][rounds / 2];
  if (world.rank() != 0) return;
  std::printf("%-46s %10.3f %10.3f %6.2f\n", name.c_str(), ours, theirs, ours / theirs);
}

void sparse_exchanges(const communicator& world, int count) {
  mpixx::sparse_exchange exchange{world};
  const communicator own = world.duplicate();
  MPI_Comm handle = mpixx::to_c(own);
  const int next = (world.rank() + 1) % world.size();
  const std::vector<double> data(count, world.rank());
  const std::map<int, std::vector<double>> outgoing{{next, data}};
  double ours = 0;
  double theirs = 0;
  int calls = 0;
  compare(
      world, "sparse exchange, " + std::to_string(count) + " doubles", 100,
      [&] { ours = exchange(outgoing).begin()->second[0]; },
      [&] { theirs = c_sparse_exchange(handle, calls++ % 2, &next, 1, data.data(), count); });
  expect(ours == theirs);
}

void halos(const communicator& world, int side) {
  const mpixx::cartesian_communicator torus{world, {3, {.periodic = true}}};
  std::vector<double> cells(static_cast<std::size_t>(side) * side * side);
  mpixx::halo_exchange exchange{torus, mpixx::strided_span<double, 3>{cells, {side, side, side}}};
  std::array<MPI_Request, 52> requests{};
  c_plan_halos(mpixx::to_c(torus), cells.data(), side, requests.data());
  const auto in_c = [&] {
    MPI_Startall(requests.size(), requests.data());
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
  };
  std::iota(cells.begin(), cells.end(), 1e7 * world.rank());
  exchange();
  const std::vector<double> ours = cells;
  in_c();
  expect(ours == cells);
  compare(world, "halo exchange, cube of " + std::to_string(side), 20, std::ref(exchange), in_c);
  for (MPI_Request& each : requests) MPI_Request_free(&each);
}

/// Rank 0 has one and a half times the keys of each other rank.
void vectors(const communicator& world, int count) {
  std::vector<std::uint64_t> given(world.rank() == 0 ? count * 3 / 2 : count);
  std::vector<std::uint64_t> ours;
  std::uint64_t* theirs = nullptr;
  int size = 0;
  std::mt19937_64 random(world.rank());
  const auto prepare = [&](int version) {
    if (version == 0) {
      std::ranges::generate(given, std::ref(random));
      ours = std::vector<std::uint64_t>{};
      ours = given;
    } else {
      std::free(theirs);
      size = static_cast<int>(given.size());
      theirs = static_cast<std::uint64_t*>(std::malloc(size * sizeof *theirs));
      std::ranges::copy(given, theirs);
    }
  };
  const auto run = [&](const std::string& name, auto native, auto in_c) {
    compare(
        world, name + ", " + std::to_string(count) + " keys", 1, native,
        [&] { in_c(MPI_COMM_WORLD, &theirs, &size); }, prepare);
    expect(world.allgatherv(ours) == world.allgatherv(std::span(theirs, size)));
  };
  const auto owner = [ranks = world.size()](std::uint64_t key) {
    return (key >> 32) * ranks >> 32;
  };
  run("sort", [&] { mpixx::sort(world, ours); }, c_sort);
  run("redistribute", [&] { mpixx::redistribute(world, ours, owner); }, c_redistribute);
  run("even blocks", [&] { mpixx::redistribute_evenly(world, ours); }, c_redistribute_evenly);
  std::free(theirs);
}

/// The terms are spread over `binades` powers of two.
void sums(const communicator& world, int count, int binades) {
  std::mt19937_64 random(world.rank());
  std::vector<double> terms(count);
  for (double& each : terms) {
    each = std::ldexp(std::normal_distribution{}(random), -static_cast<int>(random() % binades));
  }
  const std::string name = "sum of " + std::to_string(count) + ", " + std::to_string(binades);
  for (const auto plain : {c_sum, c_unrolled_sum}) {
    double ours = 0;
    double theirs = 0;
    compare(
        world, name + (plain == c_sum ? " binades, one sum" : " binades, eight sums"),
        1 + 100'000 / count, [&] { ours = mpixx::reproducible_sum(world, terms); },
        [&] { theirs = plain(MPI_COMM_WORLD, terms.data(), count); });
    expect(std::abs(ours - theirs) < 1e-6);
  }
}

void timers(const communicator& world) {
  constexpr int phases = 20;
  mpixx::measurements measured;
  for (int each = 0; each < phases; ++each) measured.timer("phase " + std::to_string(each));
  mpixx::timer& first = measured.timer("phase 0");
  std::array<double, phases> seconds{};
  std::array<long, phases> calls{};
  compare(
      world, "start and stop a timer", 1000, [&] { const auto running = first.start(); },
      [&] {
        const double start = MPI_Wtime();
        seconds[0] += MPI_Wtime() - start;
        ++calls[0];
      });
  expect(first.calls() == calls[0]);
  for (int each = 0; each < phases; ++each) {
    mpixx::timer& phase = measured.timer("phase " + std::to_string(each));
    const auto running = phase.start();
    world.barrier();
    seconds[each] = phase.elapsed().count();
  }
  std::string text(10'000, ' ');
  std::string table;
  compare(
      world, "table of 20 timers", 20, [&] { table = measured.summarize(world).table(); },
      [&] { c_timer_table(MPI_COMM_WORLD, seconds.data(), calls.data(), phases, text.data()); });
}

}  // namespace

int main() {
  const mpixx::session session;
  const communicator world = session.world();
  if (world.rank() == 0) std::printf("%-46s %10s %10s %6s\n", "us", "native", "C", "ratio");
  for (const int count : {8, 8192}) sparse_exchanges(world, count);
  for (const int side : {10, 66}) halos(world, side);
  for (const int count : {1000, 200'000}) vectors(world, count);
  for (const int count : {100, 10'000, 4'000'000}) sums(world, count, 20);
  sums(world, 10'000, 1000);
  timers(world);
}
