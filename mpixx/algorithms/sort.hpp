// Sorts a distributed vector, by sample sort.
//
// Each rank sorts its elements first. An element's place is then its index over all ranks, and
// places order the elements that are equal, so that these too are divided evenly.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numeric>
#include <ranges>
#include <utility>
#include <vector>

#include "mpixx/algorithms/detail/one_group.hpp"
#include "mpixx/algorithms/detail/scramble.hpp"

namespace mpixx {
namespace detail {

/// Gives the element with which each rank after the first is to begin, and its place. Samples are
/// drawn from equal stretches of places, so a rank gives them in proportion to its size.
template <class T, class Less>
std::vector<std::pair<T, std::int64_t>> choose_splitters(const communicator& comm,
                                                         const std::vector<T>& sorted,
                                                         std::int64_t first, std::int64_t total,
                                                         Less& less) {
  constexpr std::int64_t samples_per_rank = 128;
  const std::int64_t stretch = (total - 1) / (samples_per_rank * comm.size()) + 1;
  const auto place_of = [&](std::int64_t sample) {
    return sample * stretch + static_cast<std::int64_t>(scramble(sample) >> 32) % stretch;
  };
  const auto samples_before = [&](std::int64_t place) {
    return place / stretch + (place_of(place / stretch) < place ? 1 : 0);
  };
  const auto sample = [&](std::int64_t each) -> const T& { return sorted[place_of(each) - first]; };
  const auto mine =
      std::views::iota(samples_before(first), samples_before(first + std::ssize(sorted)));
  std::vector<T> samples = comm.gatherv(mine | std::views::transform(sample), root{0});

  std::vector<std::pair<T, std::int64_t>> splitters;
  if (comm.rank() == 0) {
    std::vector<std::int64_t> order(samples.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](auto a, auto b) { return less(samples[a], samples[b]); });
    // With fewer samples than ranks, each is a splitter once, and the last ranks get nothing.
    const std::size_t parts = std::min<std::size_t>(comm.size(), order.size());
    for (std::size_t rank = 1; rank < parts; ++rank) {
      const std::int64_t chosen = order[order.size() * rank / parts];
      splitters.emplace_back(std::move(samples[chosen]), place_of(chosen));
    }
  }
  comm.broadcastv(splitters, root{0});
  return splitters;
}

/// Merges two sorted runs. The choice is no branch, which would be mispredicted half of the time.
template <class Iterator, class Less>
void merge_runs(Iterator left, Iterator middle, Iterator end, Iterator out, Less& less) {
  Iterator right = middle;
  while (left != middle && right != end) {
    const bool from_right = less(*right, *left);
    *out++ = std::move(*(from_right ? right : left));
    right += from_right;
    left += !from_right;
  }
  std::move(right, end, std::move(left, middle, out));
}

}  // namespace detail

/// Collectively sorts the elements of all ranks, as `std::ranges::sort` would if the vectors were
/// joined. Each rank gets about as many as any other, however many of them are equal.
template <class T, class Compare = std::ranges::less, class Projection = std::identity>
  requires std::sortable<T*, Compare, Projection>
void sort(const communicator& comm, std::vector<T>& data, Compare compare = {},
          Projection projection = {}) {
  const int ranks = detail::one_group(comm, "sort").size();
  auto less = [&](const T& left, const T& right) -> bool {
    return std::invoke(compare, std::invoke(projection, left), std::invoke(projection, right));
  };
  std::sort(data.begin(), data.end(), less);
  const auto sizes = comm.allgather(std::int64_t{std::ssize(data)});
  const std::int64_t total = std::reduce(sizes.begin(), sizes.end());
  if (ranks == 1 || total == 0) return;
  const std::int64_t first = std::reduce(sizes.begin(), sizes.begin() + comm.rank());

  std::vector<std::int64_t> sent;
  std::int64_t cut = 0;
  for (const auto& [value, place] : detail::choose_splitters(comm, data, first, total, less)) {
    const auto [low, high] = std::equal_range(data.begin() + cut, data.end(), value, less);
    const auto next =
        std::clamp<std::int64_t>(place - first, low - data.begin(), high - data.begin());
    sent.push_back(next - std::exchange(cut, next));
  }
  sent.push_back(std::ssize(data) - cut);
  sent.resize(ranks);
  gathered<T> arrived = comm.alltoallv(data, counts{sent});

  std::vector<std::ptrdiff_t> bounds{0};
  for (int rank = 0; rank < ranks; ++rank) {
    const std::ptrdiff_t size = std::ssize(arrived.part(rank));
    if (size != 0) bounds.push_back(bounds.back() + size);
  }
  const std::size_t runs = bounds.size() - 1;
  std::vector<T> spare = std::exchange(data, std::move(arrived));
  if (runs < 2) return;
  if (data.size() > spare.capacity()) spare = std::vector<T>{};
  spare.resize(data.size());
  const auto start_of = [&](std::size_t run) { return data.begin() + bounds[std::min(run, runs)]; };
  for (std::size_t width = 1; width < runs; width *= 2, data.swap(spare)) {
    for (std::size_t run = 0; run < runs; run += 2 * width) {
      detail::merge_runs(start_of(run), start_of(run + width), start_of(run + 2 * width),
                         spare.begin() + bounds[run], less);
    }
  }
}

}  // namespace mpixx
