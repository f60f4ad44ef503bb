// The arithmetic of Cartesian grids, whose ranks are in row-major order.
#pragma once

#include <span>
#include <vector>

#include "mpixx/comm/dimension.hpp"
#include "mpixx/detail/standard_library.hpp"

namespace mpixx::detail {

class grid {
 public:
  using dimension = mpixx::dimension;
  struct shift_ranks {
    int source;
    int destination;
  };

  /// Refuses an extent that is not positive, and more ranks than an `int` counts.
  explicit grid(std::vector<dimension> dimensions);

  [[nodiscard]] int size() const noexcept { return size_; }
  [[nodiscard]] std::span<const dimension> dimensions() const noexcept {
    return {dimensions_.data(), dimensions_.size()};
  }

  [[nodiscard]] unchecked::vector<int> coordinates_of(int rank) const;
  /// There is a coordinate for each dimension. Only a periodic one may be out of range.
  [[nodiscard]] int rank_at(std::span<const int> coordinates) const;
  /// Beyond the end of a dimension that is not periodic lies `proc_null`.
  [[nodiscard]] shift_ranks shift(int rank, int direction, int distance) const;

 private:
  unchecked::vector<dimension> dimensions_;
  int size_ = 1;
};

/// MPI_Dims_create. Replaces each 0 so that the product is `ranks`. The new extents are in
/// descending order, and the largest is as near the smallest as it can be.
void choose_extents(int ranks, std::span<int> extents);

}  // namespace mpixx::detail
