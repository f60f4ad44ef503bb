// Every collective in its six forms, with garbage wherever the standard says it does not matter.
#include <chrono>
#include <functional>
#include <numeric>
#include <thread>

#include "test/capi/collective_forms.hpp"

namespace {

struct ranks : world {
  [[nodiscard]] ints each(const std::function<int(int)>& value) const {
    ints result;
    for (int i = 0; i < size; ++i) result.push_back(value(i));
    return result;
  }

  int root = size - 1;
  bool is_root = rank == root;
  /// Valid only at the root.
  MPI_Datatype root_type = is_root ? MPI_INT : MPI_Type_fromint(-1);
  ints ascending = each([](int i) { return i; });
  ints descending = each([&](int i) { return size - 1 - i; });
  numbers ones{ints(size, 1)};
  numbers backwards{descending};
  int rank_sum = size * (size - 1) / 2;
};

template <class Count>
void append_digits(void* in, void* inout, Count* length, MPI_Datatype* type) {
  for (Count i = 0; i < *length && *type == MPI_2INT; ++i) {
    const int* left = static_cast<int*>(in) + 2 * i;
    int* right = static_cast<int*>(inout) + 2 * i;
    right[0] += left[0] * right[1];
    right[1] *= left[1];
  }
}

}  // namespace

TEST_CASE_METHOD(ranks, "no rank leaves a barrier before the last has come") {
  const auto check = [&](auto barrier) {
    int flag = 0;
    MPI_Request arrival;
    MPI_Irecv(nullptr, 0, MPI_INT, root, 0, comm, &arrival);
    if (is_root) {
      std::this_thread::sleep_for(std::chrono::milliseconds{10});
      for (const int to : ascending) MPI_Ssend(nullptr, 0, MPI_INT, to, 0, comm);
    }
    barrier();
    MPI_Test(&arrival, &flag, MPI_STATUS_IGNORE);
    REQUIRE(flag == 1);
  };
  in_three_forms(check, MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init);
}

TEST_CASE_METHOD(ranks, "a broadcast gives everyone the root's data") {
  const auto check = [&](auto bcast) {
    int value = rank;
    bcast(&value, 1, MPI_INT, root);
    CHECK(value == root);
  };
  in_three_forms(check, MPI_Bcast, MPI_Ibcast, MPI_Bcast_init);
  in_three_forms(check, MPI_Bcast_c, MPI_Ibcast_c, MPI_Bcast_init_c);
}

TEST_CASE_METHOD(ranks, "a gather places each rank's block at the root") {
  const auto equal = [&](auto gather) {
    ints all(size, rank);
    gather(is_root ? MPI_IN_PLACE : &rank, is_root ? -1 : 1, MPI_INT, all.data(), is_root ? 1 : -1,
           root_type, root);
    CHECK(all == (is_root ? ascending : ints(size, rank)));
  };
  in_three_forms(equal, MPI_Gather, MPI_Igather, MPI_Gather_init);
  in_three_forms(equal, MPI_Gather_c, MPI_Igather_c, MPI_Gather_init_c);
  const auto varying = [&](auto gatherv) {
    ints all(size, -1);
    if (!is_root) return gatherv(&rank, 1, MPI_INT, nullptr, nullptr, nullptr, root_type, root);
    gatherv(&rank, 1, MPI_INT, all.data(), ones, backwards, MPI_INT, root);
    CHECK(all == descending);
  };
  in_three_forms(varying, MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init);
  in_three_forms(varying, MPI_Gatherv_c, MPI_Igatherv_c, MPI_Gatherv_init_c);
}

TEST_CASE_METHOD(ranks, "a scatter hands each rank its block") {
  const auto equal = [&](auto scatter) {
    int mine = -1;
    scatter(is_root ? ascending.data() : nullptr, 1, root_type, is_root ? MPI_IN_PLACE : &mine, 1,
            MPI_INT, root);
    CHECK(mine == (is_root ? -1 : rank));
  };
  in_three_forms(equal, MPI_Scatter, MPI_Iscatter, MPI_Scatter_init);
  in_three_forms(equal, MPI_Scatter_c, MPI_Iscatter_c, MPI_Scatter_init_c);
  const auto varying = [&](auto scatterv) {
    int mine = -1;
    scatterv(descending.data(), ones, backwards, root_type, &mine, 1, MPI_INT, root);
    CHECK(mine == rank);
  };
  in_three_forms(varying, MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init);
  in_three_forms(varying, MPI_Scatterv_c, MPI_Iscatterv_c, MPI_Scatterv_init_c);
}

TEST_CASE_METHOD(ranks, "an allgather gives everyone every block") {
  const auto equal = [&](auto allgather) {
    ints all(size, rank);
    allgather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, all.data(), 1, MPI_INT);
    CHECK(all == ascending);
  };
  in_three_forms(equal, MPI_Allgather, MPI_Iallgather, MPI_Allgather_init);
  in_three_forms(equal, MPI_Allgather_c, MPI_Iallgather_c, MPI_Allgather_init_c);
  const auto varying = [&](auto allgatherv) {
    ints all(size, -1);
    allgatherv(&rank, 1, MPI_INT, all.data(), ones, backwards, MPI_INT);
    CHECK(all == descending);
  };
  in_three_forms(varying, MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init);
  in_three_forms(varying, MPI_Allgatherv_c, MPI_Iallgatherv_c, MPI_Allgatherv_init_c);
}

TEST_CASE_METHOD(ranks, "an alltoall transposes") {
  const ints row = each([&](int to) { return 100 * rank + to; });
  const ints column = each([&](int from) { return 100 * from + rank; });
  const ints reversed_column{column.rbegin(), column.rend()};
  const auto equal = [&](auto alltoall) {
    ints data = row;
    alltoall(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, data.data(), 1, MPI_INT);
    CHECK(data == column);
  };
  in_three_forms(equal, MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init);
  in_three_forms(equal, MPI_Alltoall_c, MPI_Ialltoall_c, MPI_Alltoall_init_c);
  const auto varying = [&](auto alltoallv) {
    ints data(size, -1);
    alltoallv(row.data(), ones, numbers{ascending}, MPI_INT, data.data(), ones, backwards, MPI_INT);
    CHECK(data == reversed_column);
  };
  in_three_forms(varying, MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init);
  in_three_forms(varying, MPI_Alltoallv_c, MPI_Ialltoallv_c, MPI_Alltoallv_init_c);
  const auto typed = [&](auto alltoallw) {
    const std::vector<MPI_Datatype> types(size, MPI_INT);
    const numbers bytes{each([](int i) { return i * int{sizeof i}; })};
    ints data(size, -1);
    alltoallw(row.data(), ones, bytes, types.data(), data.data(), ones, bytes, types.data());
    CHECK(data == column);
  };
  in_three_forms(typed, MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init);
  in_three_forms(typed, MPI_Alltoallw_c, MPI_Ialltoallw_c, MPI_Alltoallw_init_c);
}

TEST_CASE_METHOD(ranks, "a reduction combines every rank's value") {
  const auto to_root = [&](auto reduce) {
    int sum = rank_sum;
    if (is_root) sum = rank;
    reduce(is_root ? MPI_IN_PLACE : &rank, is_root ? &sum : nullptr, 1, MPI_INT, MPI_SUM, root);
    CHECK(sum == rank_sum);
  };
  in_three_forms(to_root, MPI_Reduce, MPI_Ireduce, MPI_Reduce_init);
  in_three_forms(to_root, MPI_Reduce_c, MPI_Ireduce_c, MPI_Reduce_init_c);
  const auto to_all = [&](auto allreduce) {
    int largest = -1;
    allreduce(&rank, &largest, 1, MPI_INT, MPI_MAX);
    CHECK(largest == size - 1);
  };
  in_three_forms(to_all, MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init);
  in_three_forms(to_all, MPI_Allreduce_c, MPI_Iallreduce_c, MPI_Allreduce_init_c);
}

TEST_CASE_METHOD(ranks, "a reduce-scatter gives each rank its share of the result") {
  const auto varying = [&](auto reduce_scatter) {
    int share = -1;
    reduce_scatter(ascending.data(), &share, ones, MPI_INT, MPI_SUM);
    CHECK(share == rank * size);
  };
  in_three_forms(varying, MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init);
  in_three_forms(varying, MPI_Reduce_scatter_c, MPI_Ireduce_scatter_c, MPI_Reduce_scatter_init_c);
  const auto equal = [&](auto reduce_scatter) {
    ints data = ascending;
    reduce_scatter(MPI_IN_PLACE, data.data(), 1, MPI_INT, MPI_SUM);
    CHECK(data[0] == rank * size);
  };
  in_three_forms(equal, MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
                 MPI_Reduce_scatter_block_init);
  in_three_forms(equal, MPI_Reduce_scatter_block_c, MPI_Ireduce_scatter_block_c,
                 MPI_Reduce_scatter_block_init_c);
}

TEST_CASE_METHOD(ranks, "a scan combines the values of lower ranks") {
  const int one = 1;
  const auto inclusive = [&](auto scan) {
    int count = -1;
    scan(&one, &count, 1, MPI_INT, MPI_SUM);
    CHECK(count == rank + 1);
  };
  in_three_forms(inclusive, MPI_Scan, MPI_Iscan, MPI_Scan_init);
  in_three_forms(inclusive, MPI_Scan_c, MPI_Iscan_c, MPI_Scan_init_c);
  const auto exclusive = [&](auto exscan) {
    int count = 0;
    exscan(&one, rank == 0 ? nullptr : &count, 1, MPI_INT, MPI_SUM);
    CHECK(count == rank);
  };
  in_three_forms(exclusive, MPI_Exscan, MPI_Iexscan, MPI_Exscan_init);
  in_three_forms(exclusive, MPI_Exscan_c, MPI_Iexscan_c, MPI_Exscan_init_c);
}

TEST_CASE_METHOD(ranks, "a program's operation keeps rank order, and may be freed while in use") {
  MPI_Op narrow;
  MPI_Op wide;
  MPI_Op_create(append_digits<int>, 0, &narrow);
  MPI_Op_create_c(append_digits<MPI_Count>, 0, &wide);
  CHECK(ints{ask(MPI_Op_commutative, wide), ask(MPI_Op_commutative, MPI_SUM)} == ints{0, 1});
  CHECK(MPI_Op_fromint(MPI_Op_toint(wide)) == wide);

  ints digits{2, 10};
  MPI_Reduce_local(ints{1, 10}.data(), digits.data(), 1, MPI_2INT, narrow);
  MPI_Reduce_local_c(ints{3, 10}.data(), digits.data(), 1, MPI_2INT, wide);
  CHECK(digits == ints{312, 1000});

  for (MPI_Op operation : {narrow, wide}) {
    MPI_Request request;
    digits = {rank, 10};
    MPI_Iallreduce(MPI_IN_PLACE, digits.data(), 1, MPI_2INT, operation, comm, &request);
    MPI_Op_free(&operation);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(MPI_Op_f2c(MPI_Op_c2f(operation)) == MPI_OP_NULL);
    CHECK(digits[0] == std::accumulate(ascending.begin(), ascending.end(), 0,
                                       [](int sum, int digit) { return 10 * sum + digit; }));
  }
}
