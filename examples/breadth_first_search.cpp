// Finds how many edges lie between one vertex of a random graph and each other vertex.
#include <algorithm>
#include <cstdio>
#include <mpixx/algorithms/redistribute.hpp>
#include <random>
#include <vector>

namespace {

constexpr int unreached = -1;

// Vertex `v` belongs to rank `v % size`, where `v / size` is its index. It lists its neighbours.
using graph = std::vector<std::vector<int>>;

std::vector<int> search(const mpixx::communicator& comm, const graph& mine, int source) {
  const int size = comm.size();
  std::vector<int> distances(mine.size(), unreached);
  std::vector<int> frontier(comm.rank() == 0 ? 1 : 0, source);
  for (int distance = 0; comm.allreduce(!frontier.empty(), std::logical_or{}); ++distance) {
    mpixx::redistribute(comm, frontier, [&](int vertex) { return vertex % size; });
    for (const int vertex : std::exchange(frontier, {})) {
      if (distances[vertex / size] != unreached) continue;
      distances[vertex / size] = distance;
      std::ranges::copy(mine[vertex / size], std::back_inserter(frontier));
    }
  }
  return distances;
}

// Gives one rank's share of a graph in which each vertex leads to two others.
graph random_graph(int vertices, int rank, int size) {
  graph mine;
  for (int vertex = rank; vertex < vertices; vertex += size) {
    std::ranlux24_base random(vertex + 1);
    std::uniform_int_distribution any{0, vertices - 1};
    mine.push_back({any(random), any(random)});
  }
  return mine;
}

// The search of one process, with a queue.
std::vector<int> search_alone(const graph& whole, int source) {
  std::vector<int> distances(whole.size(), unreached);
  distances[source] = 0;
  std::vector<int> queue{source};
  for (std::size_t head = 0; head < queue.size(); ++head) {
    for (const int neighbour : whole[queue[head]]) {
      if (distances[neighbour] != unreached) continue;
      distances[neighbour] = distances[queue[head]] + 1;
      queue.push_back(neighbour);
    }
  }
  return distances;
}

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  constexpr int vertices = 20'000;
  constexpr int source = 5;

  const std::vector<int> found =
      search(world, random_graph(vertices, world.rank(), world.size()), source);

  const std::vector<int> expected = search_alone(random_graph(vertices, 0, 1), source);
  int wrong = 0;
  for (int vertex = world.rank(); vertex < vertices; vertex += world.size()) {
    wrong += found[vertex / world.size()] != expected[vertex] ? 1 : 0;
  }
  wrong = world.allreduce(wrong, std::plus{});
  if (world.rank() == 0) {
    std::printf("breadth-first search: %td of %d vertices within %d edges, %d wrong\n",
                vertices - std::ranges::count(expected, unreached), vertices,
                std::ranges::max(expected), wrong);
  }
  return wrong == 0 ? 0 : 1;
}
