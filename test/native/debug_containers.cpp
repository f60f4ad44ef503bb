// Built with _GLIBCXX_DEBUG, this uses each container that the program shares with the library.
#include <cstdio>
#include <cstdlib>
#include <mpixx/mpixx.hpp>
#include <source_location>
#include <string>
#include <vector>

namespace {

using numbers = std::vector<int>;

void expect(bool right, std::source_location place = std::source_location::current()) {
  if (right) return;
  std::printf("line %u is wrong\n", place.line());
  std::exit(1);
}

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world().duplicate({{"mpi_assert_no_any_tag", "false"}});
  const int rank = world.rank();
  expect(world.size() == 2 && world.remote_size() == 2 && !world.is_inter());
  expect(session.world().name() == "MPI_COMM_WORLD" && world.hints().size() == 1);

  const numbers mine(rank + 1, rank);
  expect(world.allreduce(numbers{1, rank}, std::plus{}) == numbers{2, 1});
  expect(world.start_allgatherv(mine).get() == numbers{0, 1, 1});
  expect(world.alltoallv(std::vector(2, mine)) == numbers{0, 1, 1});
  expect(world.reduce_scatter(numbers{0, 1, 1}, {1, 2}, std::plus{}) ==
         numbers(rank + 1, 2 * rank));
  const std::vector<std::string> names{"a", "bc"};
  expect(world.scatter(names, mpixx::root{0}) == names[rank]);
  expect(world.start_allreduce(names, std::plus{}).get().back() == "bcbc");

  const mpixx::cartesian_communicator grid{world, {{.extent = 2}, {.extent = 1}}};
  expect(grid.coordinates() == numbers{rank, 0} && grid.rank_at({1, 0}) == 1);
  expect(grid.dimensions()[0].extent == 2 && grid.subgrid({false, true}).size() == 1);
  expect(mpixx::graph_communicator{world, {1 - rank}}.neighbor_allgather(rank) ==
         numbers{1 - rank});

  const mpixx::datatype pairs = mpixx::datatype::contiguous(2, mpixx::datatype::of<int>());
  expect(pairs.size() == 8 && pairs.contents().datatypes.at(0) == mpixx::predefined::int_);
  const mpixx::window<int> cells{world, 2};
  cells.fence().put(numbers{rank, 7}, mpixx::to{1 - rank}, mpixx::at{0});
  expect(cells.local()[0] == 1 - rank && cells.local()[1] == 7);

  mpixx::stream_queue{world, nullptr}.wait();
  mpixx::port door;
  door.publish("door " + std::to_string(rank));
  expect(mpixx::port::look_up("door " + std::to_string(rank)) == door.name());
  try {
    static_cast<void>(session.self().spawn({{.command = "x", .arguments = names, .ranks = -5}}));
    expect(false);
  } catch (const mpixx::error& problem) {
    expect(std::string{problem.what()}.find("-5") != std::string::npos);
  }
}
