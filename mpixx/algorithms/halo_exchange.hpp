// Fills the halo of each rank's tile of an array from the neighbouring tiles on a Cartesian grid.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "mpixx/algorithms/detail/one_group.hpp"

namespace mpixx {

/// Which cells of a tile are its halo.
struct halo {
  /// The cells at each end of a dimension: one number for all of the grid's, or one for each.
  std::vector<std::int64_t> widths{1};
  /// Whether to fill the cells that belong to diagonal neighbours too.
  bool corners = true;
};

/// The plan of a halo exchange for one array, which must stay where it is while the plan is used.
class halo_exchange {
 public:
  /// Collectively plans the exchange. `tile` includes its halo. Its first dimensions are the
  /// grid's, and any others are not divided. If any tile does not fit, every rank throws.
  template <class T, std::size_t Rank>
  halo_exchange(const cartesian_communicator& grid, strided_span<T, Rank> tile,
                const halo& shape = {})
      : grid_{detail::private_duplicate(grid)} {
    const planner<T, Rank> plan{grid_, tile, shape};
    int directions = 1;
    for (std::size_t each = 0; each < plan.dimensions.size(); ++each) directions *= 3;
    // The tag is the direction of travel, since on a short periodic dimension several directions
    // lead to one rank. Receives come first, so that no message arrives unexpected.
    for (int direction = 0; direction < directions; ++direction) {
      const auto [rank, cells] = plan.toward(directions - 1 - direction, true);
      if (rank == proc_null) continue;
      requests_.push_back(grid_.persistent_receive(described(cells), from{rank}, tag{direction}));
    }
    for (int direction = 0; direction < directions; ++direction) {
      const auto [rank, cells] = plan.toward(direction, false);
      if (rank == proc_null) continue;
      requests_.push_back(grid_.persistent_send(described(cells), to{rank}, tag{direction}));
    }
  }

  halo_exchange(halo_exchange&&) = default;
  /// Leaves the old plan to `other`, whose destructor waits for it.
  halo_exchange& operator=(halo_exchange&& other) noexcept {
    std::swap(grid_, other.grid_);
    requests_.swap(other.requests_);
    return *this;
  }
  /// Waits for an exchange that has started, unless an exception unwinds. The requests alone would
  /// cancel the receives, and a neighbour's sends would then never end.
  ~halo_exchange() {
    if (std::uncaught_exceptions() != 0) return;
    try {
      for (const request& each : requests_) wait_until_any(std::array{&each});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody asked for the result.
    }
  }

  /// Starts the exchange. Until `wait`, neither read nor write the halo, and do not write the cells
  /// that lie within a halo's width of it.
  void start() { start_all(requests_); }
  /// Waits until the halo is filled, and the other cells may be written.
  void wait() { wait_all(requests_); }
  /// Starts the exchange and waits for it.
  void operator()() {
    start();
    wait();
  }

 private:
  /// A datatype spares each start the work that a view needs.
  template <class T, std::size_t Rank>
  static typed_span<T> described(strided_span<T, Rank> cells) {
    datatype type = datatype::of<T>();
    for (std::size_t each = Rank; each-- != 0;) {
      type = datatype::hvector(cells.extent(each), 1, cells.stride(each) * sizeof(T), type);
    }
    return {cells.data_handle(), 1, type};
  }

  template <class T, std::size_t Rank>
  class planner {
    using indices = strided_span<T, Rank>::indices;

   public:
    planner(const cartesian_communicator& grid, strided_span<T, Rank> tile, const halo& shape)
        : dimensions{grid.dimensions()}, grid_{grid}, tile_{tile}, corners_{shape.corners} {
      std::string fault = take_widths(shape.widths);
      const std::string misfit = compare_with_neighbours();
      if (fault.empty()) fault = misfit;
      const int first = grid.allreduce(fault.empty() ? grid.size() : grid.rank(), minimum{});
      if (first == grid.size()) return;
      grid.broadcastv(fault, root{first});
      throw error{errc::dims, "halo_exchange: on rank " + std::to_string(first) + ", " + fault};
    }

    /// Gives the neighbour in a direction, whose digits in base 3 are each dimension's step plus
    /// one, and the cells that come from it or go to it. With no such cells the rank is
    /// `proc_null`.
    std::pair<int, strided_span<T, Rank>> toward(int direction, bool incoming) const {
      std::vector<int> place = grid_.coordinates();
      indices first = widths_;
      indices extents = interior();
      int steps = 0;
      for (std::size_t each = 0; each < dimensions.size(); ++each, direction /= 3) {
        const int step = direction % 3 - 1;
        if (step == 0) continue;
        ++steps;
        place[each] += step;
        const bool outside = place[each] < 0 || place[each] >= dimensions[each].extent;
        if (widths_[each] == 0 || (outside && !dimensions[each].periodic)) return {proc_null, {}};
        if (step > 0) first[each] = extents[each];
        if (incoming) first[each] += step * widths_[each];
        extents[each] = widths_[each];
      }
      if (steps == 0 || (steps > 1 && !corners_)) return {proc_null, {}};
      return {grid_.rank_at(place), tile_.block(first, extents)};
    }

    std::vector<dimension> dimensions;

   private:
    [[nodiscard]] indices interior() const {
      indices extents{};
      for (std::size_t each = 0; each < Rank; ++each) {
        extents[each] = tile_.extent(each) - 2 * widths_[each];
      }
      return extents;
    }

    /// This function and the next give what is wrong, or nothing.
    std::string take_widths(const std::vector<std::int64_t>& given) {
      using std::to_string;
      const std::string grid_has = "the grid has " + to_string(dimensions.size()) + " dimensions";
      if (dimensions.size() > Rank) return grid_has + ", and the tile only " + to_string(Rank);
      if (given.size() != 1 && given.size() != dimensions.size()) {
        return grid_has + ", and the halo " + to_string(given.size()) + " widths";
      }
      for (std::size_t each = 0; each < dimensions.size(); ++each) {
        const std::int64_t width = given[given.size() == 1 ? 0 : each];
        if (width < 0 || width > tile_.extent(each) / 3) {
          return "dimension " + to_string(each) + " has " + to_string(tile_.extent(each)) +
                 " cells and a halo of width " + to_string(width) +
                 "\n  a tile includes its halo at both ends, and at least as many cells between";
        }
        widths_[each] = width;
      }
      return {};
    }

    [[nodiscard]] std::string compare_with_neighbours() const {
      struct outline {
        indices interior;
        indices widths;
        bool corners;
      };
      const outline mine{interior(), widths_, corners_};
      const std::vector<outline> around = grid_.neighbor_allgather(mine);
      for (std::size_t side = 0; side < around.size(); ++side) {
        if (grid_.sources()[side] == proc_null) continue;
        const std::string other = "rank " + std::to_string(grid_.sources()[side]);
        if (around[side].widths != widths_ || around[side].corners != corners_) {
          return "the halo's widths or corners are not those of " + other;
        }
        for (std::size_t each = 0; each < Rank; ++each) {
          if (each == side / 2 || around[side].interior[each] == mine.interior[each]) continue;
          return "dimension " + std::to_string(each) + " has " +
                 std::to_string(mine.interior[each]) + " cells inside the halo, and on " + other +
                 " it has " + std::to_string(around[side].interior[each]) +
                 "\n  neighbouring tiles must meet in faces of one shape";
        }
      }
      return {};
    }

    const cartesian_communicator& grid_;
    strided_span<T, Rank> tile_;
    indices widths_{};
    bool corners_;
  };

  cartesian_communicator grid_;
  std::vector<request> requests_;
};

}  // namespace mpixx
