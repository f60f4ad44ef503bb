// Converts between ranks and coordinates, and factors a number of ranks into a grid.
#include "mpixx/comm/detail/grid.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <utility>

#include "mpixx/comm/status.hpp"
#include "mpixx/core/base/fail.hpp"

namespace mpixx::detail {
namespace {

/// Wraps a coordinate round a periodic dimension. It gives -1 for one that is off the grid.
int wrapped(std::int64_t coordinate, const grid::dimension& along) noexcept {
  if (!along.periodic && (coordinate < 0 || coordinate >= along.extent)) return -1;
  return static_cast<int>((coordinate % along.extent + along.extent) % along.extent);
}

/// Searches the descending factorings of a number, least first, for the one with the least spread.
/// Of several such, it takes the one whose small factors are largest.
class factoring {
 public:
  factoring(int number, std::size_t factors) : factors_{factors} {
    for (int divisor = 1; divisor <= number / divisor; ++divisor) {
      if (number % divisor != 0) continue;
      divisors_.push_back(divisor);
      if (divisor != number / divisor) divisors_.push_back(number / divisor);
    }
    std::ranges::sort(divisors_);
    search(number);
    best.resize(factors, 1);
  }

  std::vector<int> best;

 private:
  /// Whether the factors still to be chosen can make `rest`, if none is above `largest`.
  [[nodiscard]] bool can_reach(int rest, int largest) const noexcept {
    std::int64_t product = 1;
    for (std::size_t each = chosen_.size(); each < factors_ && product < rest; ++each) {
      product *= largest;
    }
    return product >= rest;
  }

  // NOLINTNEXTLINE(misc-no-recursion): an int has at most 30 factors above 1.
  void search(int rest) {
    if (rest == 1) {
      consider_chosen();
      return;
    }
    for (const int factor : divisors_) {
      if (factor > (chosen_.empty() ? rest : chosen_.back())) return;
      if (factor == 1 || rest % factor != 0 || !can_reach(rest, factor)) continue;
      if (!chosen_.empty() && chosen_.front() - factor > best_spread_) continue;
      chosen_.push_back(factor);
      search(rest / factor);
      chosen_.pop_back();
    }
  }

  void consider_chosen() {
    if (chosen_.empty()) return;
    std::vector<int> all = chosen_;
    all.resize(factors_, 1);
    const int spread = all.front() - all.back();
    if (spread < best_spread_ ||
        (spread == best_spread_ &&
         std::lexicographical_compare(best.rbegin(), best.rend(), all.rbegin(), all.rend()))) {
      best_spread_ = spread;
      best = std::move(all);
    }
  }

  std::size_t factors_;
  std::vector<int> divisors_;
  std::vector<int> chosen_;
  int best_spread_ = std::numeric_limits<int>::max();
};

}  // namespace

grid::grid(std::vector<dimension> dimensions) : dimensions_{std::move(dimensions)} {
  for (const dimension& each : dimensions_) {
    if (each.extent <= 0) {
      fail(errc::dims, "dimension {} has {} ranks, and needs at least 1",
           &each - dimensions_.data(), each.extent);
    }
    if (__builtin_mul_overflow(size_, each.extent, &size_)) {
      fail(errc::dims, "the grid has more than {} ranks", std::numeric_limits<int>::max());
    }
  }
}

std::vector<int> grid::coordinates_of(int rank) const {
  if (rank < 0 || rank >= size_) fail(errc::rank, "invalid rank {}: the grid has {}", rank, size_);
  std::vector<int> coordinates(dimensions_.size());
  for (std::size_t each = dimensions_.size(); each-- != 0;) {
    coordinates[each] = rank % dimensions_[each].extent;
    rank /= dimensions_[each].extent;
  }
  return coordinates;
}

int grid::rank_at(std::span<const int> coordinates) const {
  int rank = 0;
  for (std::size_t each = 0; each < dimensions_.size(); ++each) {
    const int place = wrapped(coordinates[each], dimensions_[each]);
    if (place < 0) {
      fail(errc::arg, "invalid coordinate {}: dimension {} has {} ranks and is not periodic",
           coordinates[each], each, dimensions_[each].extent);
    }
    rank = rank * dimensions_[each].extent + place;
  }
  return rank;
}

grid::shift_ranks grid::shift(int rank, int direction, int distance) const {
  if (direction < 0 || direction >= std::ssize(dimensions_)) {
    fail(errc::arg, "invalid direction {}: the grid has {} dimensions", direction,
         dimensions_.size());
  }
  int stride = 1;
  for (const dimension& later : dimensions().subspan(direction + 1)) stride *= later.extent;
  const dimension& along = dimensions_[direction];
  const int here = rank / stride % along.extent;
  const auto moved_by = [&](std::int64_t steps) {
    const int there = wrapped(here + steps, along);
    return there < 0 ? proc_null : rank + (there - here) * stride;
  };
  return {.source = moved_by(-std::int64_t{distance}), .destination = moved_by(distance)};
}

void choose_extents(int ranks, std::span<int> extents) {
  if (ranks <= 0) fail(errc::arg, "a grid needs at least 1 rank, not {}", ranks);
  int rest = ranks;
  for (const int extent : extents) {
    if (extent < 0) fail(errc::dims, "invalid extent {}: pass 0 to have it chosen", extent);
    if (extent == 0) continue;
    if (rest % extent != 0) fail(errc::dims, "the given extents do not divide {} ranks", ranks);
    rest /= extent;
  }
  const auto open = static_cast<std::size_t>(std::ranges::count(extents, 0));
  if (open == 0 && rest != 1) {
    fail(errc::dims, "the given extents make {} ranks, not {}", ranks / rest, ranks);
  }
  const std::vector<int> chosen = factoring{rest, open}.best;
  auto next = chosen.begin();
  for (int& extent : extents) {
    if (extent == 0) extent = *next++;
  }
}

}  // namespace mpixx::detail
