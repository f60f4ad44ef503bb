// Takes each algorithm to as many simulated ranks as one machine holds. The cases tagged [large]
// need 6 GiB and some minutes, and run only when they are named.
#include <algorithm>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <random>
#include <string_view>
#include <vector>

#include "test/collective/simulator.hpp"

namespace mpixx::test {
namespace {

using detail::blocks;
using detail::buffer;
using namespace detail::collective;
using bytes = std::vector<std::uint8_t>;

/// Rank `r` gives the random bytes from `2 r` on. They overlap, so a long input costs no memory.
class inputs {
 public:
  explicit inputs(int ranks) : noise_(4 * ranks), sums_(noise_.size() + 2) {
    std::minstd_rand random{1};
    for (std::size_t each = 0; each < noise_.size(); ++each) {
      noise_[each] = static_cast<std::uint8_t>(random() >> 8);
      sums_[each + 2] = sums_[each] + noise_[each];
    }
  }

  [[nodiscard]] buffer of(int rank, int count) const {
    return {&noise_[2 * rank], count, detail::state_of(predefined::uint8_t)};
  }
  [[nodiscard]] std::uint8_t at(int rank, int index) const { return noise_[(2 * rank) + index]; }
  /// Combines the inputs of the ranks from `first` to before `end`.
  [[nodiscard]] std::uint8_t sum(int first, int end, int index) const {
    return sums_[(2 * end) + index] - sums_[(2 * first) + index];
  }

 private:
  bytes noise_;
  bytes sums_;
};

struct expectation {
  std::function<int(int rank)> length;  ///< The bytes of a rank's result.
  std::function<std::uint8_t(int rank, int index)> value;
  int rounds;
  int bytes_sent;  ///< The most that any one rank sends.
  /// This many consecutive ranks have equal results, and write them to the same memory.
  int sharing = 1;
};

auto everywhere(int length) {
  return [length](int /*rank*/) { return length; };
}
auto only_at(int root, int length) {
  return [root, length](int rank) { return rank == root ? length : 0; };
}

void check(std::string_view algorithm, const machine& where, const expectation& wanted,
           const std::function<description(int rank, const buffer& out)>& call) {
  const int ranks = where.size + where.second_size;
  std::vector<bytes> results(ranks);
  std::vector<description> calls;
  calls.reserve(ranks);
  for (int rank = 0; rank < ranks; ++rank) {
    bytes& result = results[rank - (rank % wanted.sharing)];
    for (int index = static_cast<int>(result.size()), end = wanted.length(rank); index < end;
         ++index) {
      result.push_back(~wanted.value(rank, index));
    }
    calls.push_back(
        call(rank, {result.data(), std::ssize(result), detail::state_of(predefined::uint8_t)}));
  }
  const simulation cost = simulate(where, calls);
  std::size_t wrong = 0;
  for (int rank = 0; rank < ranks; ++rank) {
    for (int index = 0; const std::uint8_t found : results[rank]) {
      wrong += found != wanted.value(rank, index++) ? 1 : 0;
    }
  }
  CAPTURE(algorithm, ranks);
  CHECK(cost.finished);
  CHECK(std::ranges::count(cost.outcomes, errc::success) == ranks);
  CHECK(wrong == 0);
  CHECK(cost.rounds <= wanted.rounds);
  CHECK(cost.most_sent <= static_cast<std::size_t>(wanted.bytes_sent));
}

/// A machine on which all data counts as large for this threshold.
machine lowering(std::size_t thresholds::* limit, int size) {
  machine where{.size = size};
  where.limits.*limit = 0;
  return where;
}

blocks single_bytes(const buffer& all) { return blocks{slice(all, 0, 1)}; }
int levels_of(int size) { return std::bit_width(static_cast<unsigned>(size - 1)); }

/// Checks the algorithms whose work and memory grow with the number of ranks.
void check_linear_algorithms(int size) {
  const inputs in{size};
  const int root = size / 5;
  const int levels = levels_of(size);
  const auto total = [&](int /*rank*/, int index) { return in.sum(0, size, index); };
  const auto summing = [&](int rank, const buffer& out) {
    return allreduce{in.of(rank, out.count()), out};
  };
  const machine oversubscribed{.size = size, .oversubscribed = true};

  check("gather_directly", {.size = size},
        {only_at(root, size), [&](int, int index) { return in.at(index, 0); }, 1, 1},
        [&](int rank, const buffer& out) {
          return gather{
              .send = in.of(rank, 1), .receive = single_bytes(out), .root = root, .varying = true};
        });
  check("scatter_directly", {.size = size},
        {everywhere(1), [&](int rank, int) { return in.at(root, rank); }, 1, size},
        [&](int, const buffer& out) {
          return scatter{
              .send = blocks{in.of(root, 1)}, .receive = out, .root = root, .varying = true};
        });
  check("barrier_by_star", oversubscribed, {everywhere(0), {}, 2, 0},
        [](int, const buffer&) { return barrier{}; });
  check("allreduce_by_tree", oversubscribed, {everywhere(4), total, 2, 4 * size}, summing);
  check("allreduce_by_doubling", {.size = size}, {everywhere(4), total, levels + 1, 4 * levels},
        summing);
  check("reduce_rabenseifner", lowering(&thresholds::split_reduction, size),
        {everywhere(100), total, 2 * levels, (3 * 100) + (2 * levels)}, summing);
  check("scan_by_pipeline", lowering(&thresholds::direct_block, size),
        {everywhere(4), [&](int rank, int index) { return in.sum(0, rank + 1, index); }, size, 4},
        [&](int rank, const buffer& out) { return scan{in.of(rank, 4), out}; });
  check("exchange_with_neighbors", {.size = size},
        {everywhere(2),
         [&](int rank, int side) {
           return in.at((rank + (side == 0 ? size - 1 : 1)) % size, 1 - side);
         },
         1, 2},
        [&](int rank, const buffer& out) {
          return neighbor_alltoall{blocks{in.of(rank, 1)}, single_bytes(out)};
        });

  const int half = size / 2;
  const machine groups{.size = half, .second_size = size - half};
  const auto root_for = [&](int rank) {
    return rank == root ? this_root : rank < half ? proc_null : root;
  };
  const auto others = [&](int rank, int index) {
    return rank < half ? in.sum(half, size, index) : in.sum(0, half, index);
  };
  check("barrier_inter", groups, {everywhere(0), {}, 2 * levels, 0},
        [](int, const buffer&) { return barrier{}; });
  check("broadcast_inter", groups,
        {[&](int rank) { return rank < half ? 0 : 4; },
         [&](int, int index) { return in.at(root, index); }, levels, 4 * levels},
        [&](int rank, const buffer& out) {
          return broadcast{rank == root ? in.of(root, 4) : out, root_for(rank)};
        });
  check("reduce_inter", groups, {only_at(root, 4), others, levels, 4},
        [&](int rank, const buffer& out) {
          return detail::collective::reduce{.send = rank < half ? buffer{} : in.of(rank, 4),
                                            .receive = out,
                                            .root = root_for(rank)};
        });
  check("allreduce_inter", groups, {everywhere(4), others, 2 * levels, 4 * levels}, summing);
}

/// Checks the algorithms in which each rank holds a byte for every other. `size` is a power of
/// four.
void check_algorithms_of_quadratic_memory(int size) {
  constexpr int sharing = 16;
  const inputs in{size};
  const int root = size / 5;
  const int levels = levels_of(size);
  const auto firsts = [&](int /*rank*/, int index) { return in.at(index, 0); };
  const auto gathering = [&](int rank, const buffer& out) {
    return allgather{in.of(rank, 1), single_bytes(out)};
  };

  check("allgather_bruck", {.size = size}, {everywhere(size), firsts, levels, size, sharing},
        gathering);
  std::vector<location> locations(size);
  for (int rank = 0; rank < size; ++rank) locations[rank].host = rank % (1 << (levels / 2));
  machine on_hosts{.size = size};
  on_hosts.place(std::move(locations));
  check("allgather_across_hosts", on_hosts,
        {everywhere(size), firsts, 3 * levels / 2, size * ((levels / 2) + 1), sharing}, gathering);
  const int half = size / 2;
  check("allgather_inter", {.size = half, .second_size = half},
        {everywhere(half),
         [&](int rank, int index) { return in.at(rank < half ? half + index : index, 0); }, levels,
         half * levels, sharing},
        gathering);
  check("broadcast_scatter_allgather", lowering(&thresholds::split_broadcast, size),
        {everywhere(size + 3), [&](int, int index) { return in.at(root, index); }, 3 * levels,
         (2 * size) + (3 * levels), sharing},
        [&](int rank, const buffer& out) {
          return broadcast{rank == root ? in.of(root, size + 3) : out, root};
        });
  check("reduce_scatter", lowering(&thresholds::split_reduction, size),
        {everywhere(1), [&](int rank, int) { return in.sum(0, size, rank); }, 2 * levels, 2 * size},
        [&](int rank, const buffer& out) { return reduce_scatter{in.of(rank, size), out}; });
}

/// Checks the algorithms in which each pair of ranks has a block or a message of its own.
void check_algorithms_of_quadratic_work(int size) {
  const inputs in{size};
  const int levels = levels_of(size);
  const auto firsts = [&](int /*rank*/, int index) { return in.at(index, 0); };
  const auto gathering = [&](int rank, const buffer& out) {
    return allgather{in.of(rank, 1), single_bytes(out)};
  };
  const auto transposed = [&](int rank, int index) { return in.at(index, rank); };
  const auto transposing = [&](int rank, const buffer& out) {
    return alltoall{blocks{in.of(rank, 1)}, single_bytes(out)};
  };
  machine in_pieces = lowering(&thresholds::direct_block, size);
  in_pieces.limits.split_reduction = 0;

  check("alltoall_bruck", {.size = size}, {everywhere(size), transposed, levels, levels * size / 2},
        transposing);
  check("alltoall_pairwise", lowering(&thresholds::direct_alltoall, size),
        {everywhere(size), transposed, (size / 32) + 1, size}, transposing);
  check("allgather_directly", {.size = size, .oversubscribed = true},
        {everywhere(size), firsts, 1, size}, gathering);
  check("allgather_by_ring", in_pieces, {everywhere(size), firsts, size, size}, gathering);
  check("reduce_scatter_pairwise", in_pieces,
        {everywhere(1), [&](int rank, int) { return in.sum(0, size, rank); }, size, size},
        [&](int rank, const buffer& out) { return reduce_scatter{in.of(rank, size), out}; });
  check("reduce_scatter_then_gather", in_pieces,
        {everywhere(size), [&](int, int index) { return in.sum(0, size, index); }, 2 * size,
         2 * size},
        [&](int rank, const buffer& out) { return allreduce{in.of(rank, size), out}; });
}

TEST_CASE("each algorithm keeps to its rounds and bytes on hundreds of ranks") {
  for (const int size : {255, 256}) check_linear_algorithms(size);
  check_algorithms_of_quadratic_memory(256);
  check_algorithms_of_quadratic_work(200);
}

TEST_CASE("stars, pipelines, neighbours and two groups serve 65,536 ranks", "[.large]") {
  for (const int size : {65'535, 65'536}) check_linear_algorithms(size);
}

TEST_CASE("65,536 ranks allgather, reduce-scatter and broadcast in pieces", "[.large]") {
  check_algorithms_of_quadratic_memory(65'536);
}

TEST_CASE("2,000 ranks each exchange with every other", "[.large]") {
  check_algorithms_of_quadratic_work(2'000);
}

}  // namespace
}  // namespace mpixx::test
