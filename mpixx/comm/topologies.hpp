// Communicators whose ranks have neighbours: on a Cartesian grid, or in a graph.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "mpixx/comm/calls/neighbor_allgathers.hpp"
#include "mpixx/comm/calls/neighbor_alltoalls.hpp"
#include "mpixx/comm/communicator.hpp"
#include "mpixx/comm/detail/grid.hpp"

namespace mpixx {
namespace detail {

communicator make_grid(const communicator& parent, std::span<const dimension> dimensions);
/// With no `sources`, each rank learns its own from the others' destinations.
communicator make_graph(const communicator& parent, std::optional<std::span<const int>> sources,
                        std::span<const int> destinations);

}  // namespace detail

/// A communicator whose ranks have neighbours, and so `neighbor_` collectives. It is the base of
/// the Cartesian and graph communicators. Ranks keep the order that they had.
class neighborhood_communicator
    : public communicator,
      public detail::neighbor_allgather_calls<neighborhood_communicator>,
      public detail::neighbor_alltoall_calls<neighborhood_communicator> {
 public:
  neighborhood_communicator() = default;
  /// Shares a communicator that has a topology already, such as a duplicate, or the null one.
  explicit neighborhood_communicator(communicator shared);

  /// The ranks that this one receives from, in the order of the parts of a `neighbor_` collective.
  /// On a grid, that is the lower and then the upper neighbour in each dimension.
  [[nodiscard]] std::span<const int> sources() const { return detail::sources_of(state()); }
  /// The ranks that this one sends to, in the order of the parts.
  [[nodiscard]] std::span<const int> destinations() const {
    return detail::destinations_of(state());
  }
};

/// The two partners of a shift. Beyond an end that is not periodic lies `proc_null`.
struct shifted {
  from source;
  to destination;
};

/// A communicator whose ranks lie on a grid, in row-major order.
class cartesian_communicator : public neighborhood_communicator {
 public:
  cartesian_communicator() = default;
  /// Collectively makes a grid. Ranks that it has no room for get the null communicator.
  template <class Later = void>
  cartesian_communicator(const communicator& parent,
                         const std::vector<detail::when_used<dimension, Later>>& dimensions)
      : cartesian_communicator{detail::make_grid(parent, dimensions)} {}
  /// Shares a communicator that has a Cartesian topology already, or the null one.
  explicit cartesian_communicator(communicator shared);

  /// The grid's dimensions, with the extents that were chosen.
  template <class Later = void>
  [[nodiscard]] std::vector<detail::when_used<dimension, Later>> dimensions() const {
    const std::span<const detail::when_used<dimension, Later>> all = shape().dimensions();
    return {all.begin(), all.end()};
  }
  /// The calling rank's coordinates.
  template <class Later = void>
  [[nodiscard]] std::vector<int> coordinates() const {
    return coordinates_of<Later>(rank());
  }
  /// The coordinates of any rank.
  template <class Later = void>
  [[nodiscard]] std::vector<detail::when_used<int, Later>> coordinates_of(int rank) const {
    const auto found = shape().coordinates_of(rank);
    return {found.begin(), found.end()};
  }
  /// The rank at these coordinates. Only those of periodic dimensions may be out of range.
  template <class Later = void>
  [[nodiscard]] int rank_at(const std::vector<detail::when_used<int, Later>>& coordinates) const {
    check_entries(coordinates.size());
    return shape().rank_at(coordinates);
  }
  /// Gives the ranks to exchange with, for data that moves `distance` steps along a dimension.
  [[nodiscard]] shifted shift(int direction, int distance = 1) const;
  /// Collectively divides the grid. Ranks that differ only in the `kept` dimensions stay together.
  template <class Later = void>
  [[nodiscard]] cartesian_communicator subgrid(
      const std::vector<detail::when_used<bool, Later>>& kept) const {
    return subgrid_of(std::vector<detail::when_used<int, Later>>(kept.begin(), kept.end()));
  }

 private:
  [[nodiscard]] const detail::grid& shape() const;
  void check_entries(std::size_t given) const;
  [[nodiscard]] cartesian_communicator subgrid_of(std::span<const int> kept) const;
};

/// A communicator with a distributed graph, of which each rank knows only its own edges.
class graph_communicator : public neighborhood_communicator {
 public:
  graph_communicator() = default;
  /// Collectively makes a graph. Each rank names the ranks that it receives from, and those that it
  /// sends to.
  template <class Later = void>
  graph_communicator(const communicator& parent,
                     const std::vector<detail::when_used<int, Later>>& sources,
                     const std::vector<detail::when_used<int, Later>>& destinations)
      : neighborhood_communicator{detail::make_graph(parent, sources, destinations)} {}
  /// Collectively makes a graph. Each rank names only the ranks that it sends to, and learns the
  /// others.
  template <class Later = void>
  graph_communicator(const communicator& parent,
                     const std::vector<detail::when_used<int, Later>>& destinations)
      : neighborhood_communicator{detail::make_graph(parent, std::nullopt, destinations)} {}
};

}  // namespace mpixx
