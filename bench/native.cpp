// Times native calls against the C calls that do the same, on two ranks.
//
// The two alternate in short rounds, and each is given its median, so that noise hits both alike.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <mpixx/c_handles.hpp>
#include <vector>

namespace {

using mpixx::at;
using mpixx::from;
using mpixx::to;

template <class Call>
double nanoseconds(const mpixx::communicator& world, int calls, Call call) {
  world.barrier();
  const auto start = std::chrono::steady_clock::now();
  for (int each = 0; each < calls; ++each) call();
  return std::chrono::duration<double, std::nano>{std::chrono::steady_clock::now() - start}
             .count() /
         calls;
}

template <class Native, class C>
void compare(const mpixx::communicator& world, const char* name, int calls, Native native, C in_c) {
  constexpr int rounds = 101;
  std::array<std::array<double, rounds>, 2> times{};
  for (int round = 0; round < rounds; ++round) {
    times[0][round] = nanoseconds(world, calls, native);
    times[1][round] = nanoseconds(world, calls, in_c);
  }
  for (auto& each : times) std::ranges::sort(each);
  const double ours = times[0][rounds / 2];
  const double theirs = times[1][rounds / 2];
  if (world.rank() == 0)
    std::printf("%-36s %9.1f %9.1f %6.2f\n", name, ours, theirs, ours / theirs);
}

void messages(const mpixx::communicator& world) {
  const int other = 1 - world.rank();
  const auto round_trip = [&](auto send, auto receive) {
    return [=] { other == 1 ? (send(), receive()) : (receive(), send()); };
  };
  const auto compare_round_trips = [&](const char* name, int calls, auto&& data, void* address,
                                       int count, MPI_Datatype type) {
    compare(
        world, name, calls,
        round_trip([&] { world.send(data, to{other}); },
                   [&] { world.receive(data, from{other}, mpixx::tag{0}); }),
        round_trip(
            [&] { MPI_Send(address, count, type, other, 0, MPI_COMM_WORLD); },
            [&] { MPI_Recv(address, count, type, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); }));
  };
  double value = 0;
  std::vector<double> cells(256 * 256);
  compare_round_trips("round trip, 8 bytes", 2000, value, &value, 1, MPI_DOUBLE);
  compare_round_trips("round trip, 512 KiB", 20, cells, cells.data(), 256 * 256, MPI_DOUBLE);
  const mpixx::datatype column =
      mpixx::datatype::vector(256, 1, 256, mpixx::datatype::of<double>());
  compare_round_trips("round trip, column of 256", 200,
                      mpixx::strided_span<double, 2>{cells, {256, 256}}.block({0, 0}, {256, 1}),
                      cells.data(), 1, mpixx::to_c(column));

  double got = 0;
  compare(
      world, "start a receive and a send, wait", 2000,
      [&] {
        std::array both{world.start_receive(got, from{other}, mpixx::tag{0}),
                        world.start_send(value, to{other})};
        mpixx::wait_all(both);
      },
      [&] {
        std::array<MPI_Request, 2> both{};
        MPI_Irecv(&got, 1, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &both[0]);
        MPI_Isend(&value, 1, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, &both[1]);
        MPI_Waitall(2, both.data(), MPI_STATUSES_IGNORE);
      });
}

/// With one rank, nothing hides the cost of the call itself.
void collectives(const mpixx::communicator& world, const mpixx::communicator& comm) {
  MPI_Comm handle = mpixx::to_c(comm);
  const bool alone = comm.size() == 1;
  const double value = 1;
  double sum = 0;
  std::vector<double> all(comm.size());
  compare(
      world, alone ? "allreduce of a double, alone" : "allreduce of a double", 2000,
      [&] { sum = comm.allreduce(value, std::plus{}); },
      [&] { MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, handle); });
  compare(
      world, alone ? "allgather into storage, alone" : "allgather into storage", 2000,
      [&] { comm.allgather(value, mpixx::into(all)); },
      [&] { MPI_Allgather(&value, 1, MPI_DOUBLE, all.data(), 1, MPI_DOUBLE, handle); });
}

void accesses(const mpixx::communicator& world) {
  const mpixx::window<long> cells{world, 1};
  MPI_Win handle = mpixx::to_c(cells);
  const int other = 1 - world.rank();
  const auto epoch = cells.lock_all();
  const long one = 1;
  long before = 0;
  compare(
      world, "put and flush", 5000,
      [&] {
        epoch.put(one, to{other}, at{0});
        epoch.flush(to{other});
      },
      [&] {
        MPI_Put(&one, 1, MPI_LONG, other, 0, 1, MPI_LONG, handle);
        MPI_Win_flush(other, handle);
      });
  compare(
      world, "fetch and add", 5000,
      [&] { before = epoch.fetch_and_op(one, to{other}, at{0}, std::plus{}); },
      [&] {
        MPI_Fetch_and_op(&one, &before, MPI_LONG, other, 0, MPI_SUM, handle);
        MPI_Win_flush_local(other, handle);
      });
}

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  if (world.size() != 2) {
    if (world.rank() == 0) std::fputs("run this on two ranks\n", stderr);
    return 2;
  }
  if (world.rank() == 0) std::printf("%-36s %9s %9s %6s\n", "ns", "native", "C", "ratio");
  messages(world);
  collectives(world, world);
  collectives(world, session.self());
  accesses(world);
}
