// Topologies, and the collectives among their neighbours.
#include <algorithm>
#include <array>

#include "test/capi/collective_forms.hpp"

namespace {

struct with_topology : world {
  with_topology() = default;
  with_topology(const with_topology&) = delete;
  with_topology& operator=(const with_topology&) = delete;
  ~with_topology() { MPI_Comm_free(&made); }

  MPI_Comm made = MPI_COMM_NULL;
};

}  // namespace

TEST_CASE_METHOD(with_topology, "a grid maps between ranks and coordinates") {
  ints extents{1, 0};
  MPI_Dims_create(size, 2, extents.data());
  const ints periods{0, 1};
  MPI_Cart_create(comm, 2, extents.data(), periods.data(), 0, &made);
  CHECK(ints{ask(MPI_Topo_test, made), ask(MPI_Topo_test, comm)} == ints{MPI_CART, MPI_UNDEFINED});
  CHECK(ask(MPI_Cartdim_get, made) == 2);
  CHECK(ask(MPI_Cart_map, comm, 1, extents.data(), periods.data()) == (rank ? MPI_UNDEFINED : 0));
  ints answers(6);
  MPI_Cart_get(made, 2, answers.data(), &answers[2], &answers[4]);
  CHECK(answers == ints{1, size, 0, 1, 0, rank});
  MPI_Cart_coords(made, next, 2, answers.data());
  MPI_Cart_shift(made, 0, 1, &answers[2], &answers[3]);
  MPI_Cart_shift(made, 1, 1, &answers[4], &answers[5]);
  CHECK(answers == ints{0, next, MPI_PROC_NULL, MPI_PROC_NULL, previous, next});
  CHECK(ask(MPI_Cart_rank, made, ints{0, -1}.data()) == size - 1);
  MPI_Comm column;
  MPI_Cart_sub(made, ints{1, 0}.data(), &column);
  CHECK(ints{ask(MPI_Comm_size, column), ask(MPI_Cartdim_get, column)} == ints{1, 1});
  MPI_Comm_free(&column);
}

TEST_CASE_METHOD(with_topology, "a graph gives back its edges") {
  ints ends;
  ints edges;
  for (int node = 0; node < size; ++node) {
    edges.push_back((node + 1) % size);
    ends.push_back(node + 1);
  }
  MPI_Graph_create(comm, size, ends.data(), edges.data(), 0, &made);
  CHECK(ask(MPI_Topo_test, made) == MPI_GRAPH);
  CHECK(ask(MPI_Graph_map, comm, size, ends.data(), edges.data()) == rank);
  int nodes = 0;
  CHECK(ask(MPI_Graphdims_get, made, &nodes) == size);
  std::array given{ints(nodes), ints(nodes)};
  MPI_Graph_get(made, nodes, nodes, given[0].data(), given[1].data());
  CHECK(given == std::array{ends, edges});
  CHECK(ask(MPI_Graph_neighbors_count, made, rank) == 1);
  CHECK(ask(MPI_Graph_neighbors, made, rank, 1) == next);
}

TEST_CASE_METHOD(with_topology, "a distributed graph tells each rank of its own edges") {
  const int one = 1;
  const int weight = 10 + rank;
  MPI_Dist_graph_create(comm, 1, &rank, &one, &next, &weight, MPI_INFO_NULL, 0, &made);
  CHECK(ask(MPI_Topo_test, made) == MPI_DIST_GRAPH);
  ints answers(6);
  CHECK(ask(MPI_Dist_graph_neighbors_count, made, answers.data(), &answers[1]) == 1);
  MPI_Dist_graph_neighbors(made, 1, &answers[2], &answers[3], 1, &answers[4], &answers[5]);
  CHECK(answers == ints{1, 1, previous, 10 + previous, next, weight});
}

TEST_CASE_METHOD(with_topology, "every neighbourhood collective passes data along the edges") {
  MPI_Dist_graph_create_adjacent(comm, 1, &previous, MPI_UNWEIGHTED, 1, &next, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &made);
  const numbers zero{{0}};
  const numbers one{{1}};
  MPI_Datatype type = MPI_INT;
  ints received(2);
  const auto check = [&](const auto&... arguments) {
    return [&](auto collective) {
      std::ranges::fill(received, -1);
      collective(arguments...);
      CHECK(std::max(received[0], received[1]) == previous);
    };
  };
  const int* const from = &rank;
  int* const to = received.data();
  const int count = 1;
  const auto equal = check(from, count, type, to, count, type);
  in_three_forms(equal, MPI_Neighbor_allgather, MPI_Ineighbor_allgather,
                 MPI_Neighbor_allgather_init, made);
  in_three_forms(equal, MPI_Neighbor_allgather_c, MPI_Ineighbor_allgather_c,
                 MPI_Neighbor_allgather_init_c, made);
  in_three_forms(equal, MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init,
                 made);
  in_three_forms(equal, MPI_Neighbor_alltoall_c, MPI_Ineighbor_alltoall_c,
                 MPI_Neighbor_alltoall_init_c, made);
  const auto gathered = check(from, count, type, to, one, one, type);
  in_three_forms(gathered, MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv,
                 MPI_Neighbor_allgatherv_init, made);
  in_three_forms(gathered, MPI_Neighbor_allgatherv_c, MPI_Ineighbor_allgatherv_c,
                 MPI_Neighbor_allgatherv_init_c, made);
  const auto varying = check(from, one, zero, type, to, one, one, type);
  in_three_forms(varying, MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv,
                 MPI_Neighbor_alltoallv_init, made);
  in_three_forms(varying, MPI_Neighbor_alltoallv_c, MPI_Ineighbor_alltoallv_c,
                 MPI_Neighbor_alltoallv_init_c, made);
  const MPI_Datatype* const types = &type;
  const auto typed = check(from, one, zero, types, to, one, zero, types);
  in_three_forms(typed, MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw,
                 MPI_Neighbor_alltoallw_init, made);
  in_three_forms(typed, MPI_Neighbor_alltoallw_c, MPI_Ineighbor_alltoallw_c,
                 MPI_Neighbor_alltoallw_init_c, made);
}
