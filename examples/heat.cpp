// Heat spreads over a plate that is divided among the ranks. Each rank updates the middle of its
// tile while the edges travel.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <mpixx/algorithms/halo_exchange.hpp>
#include <numbers>
#include <vector>

namespace {

constexpr int side = 96;  // Of one rank's tile, without its halo.
constexpr int steps = 200;
constexpr double rate = 0.2;

// The cells 1 to `side` in each direction, and a halo around them.
struct tile {
  explicit tile(const mpixx::cartesian_communicator& grid) : halos{grid, at, {.corners = false}} {}

  std::vector<double> cells = std::vector<double>(std::size_t{side + 2} * (side + 2));
  mpixx::strided_span<double, 2> at{cells, {side + 2, side + 2}};
  mpixx::halo_exchange halos;
};

void advance(tile& from, tile& to) {
  const auto now = from.at;
  const auto update = [&](int y, int x) {
    const double around = now(y - 1, x) + now(y + 1, x) + now(y, x - 1) + now(y, x + 1);
    to.at(y, x) = now(y, x) + rate * (around - 4 * now(y, x));
  };
  from.halos.start();
  for (int y = 2; y < side; ++y) {
    for (int x = 2; x < side; ++x) update(y, x);
  }
  from.halos.wait();
  for (int along = 1; along <= side; ++along) {
    for (const int edge : {1, side}) {
      update(edge, along);
      update(along, edge);
    }
  }
}

}  // namespace

int main() {
  mpixx::session session;
  const mpixx::cartesian_communicator grid{session.world(), {{}, {}}};
  const std::vector<int> place = grid.coordinates();
  const int height = side * grid.dimensions()[0].extent;
  const int width = side * grid.dimensions()[1].extent;

  // On a plate with cold borders, this shape stays as it is and fades at a known rate.
  const double along_y = std::numbers::pi / (height + 1);
  const double along_x = std::numbers::pi / (width + 1);
  const auto shape = [&](int y, int x) {
    return std::sin(along_y * (place[0] * side + y)) * std::sin(along_x * (place[1] * side + x));
  };
  const double fading =
      std::pow(1 - rate * (4 - 2 * std::cos(along_y) - 2 * std::cos(along_x)), steps);

  tile now{grid};
  tile next{grid};
  for (int y = 1; y <= side; ++y) {
    for (int x = 1; x <= side; ++x) now.at(y, x) = shape(y, x);
  }
  for (int step = 0; step < steps; ++step) {
    advance(now, next);
    std::swap(now, next);
  }

  double error = 0;
  for (int y = 1; y <= side; ++y) {
    for (int x = 1; x <= side; ++x)
      error = std::max(error, std::abs(now.at(y, x) - fading * shape(y, x)));
  }
  error = grid.allreduce(error, mpixx::maximum{});
  if (grid.rank() == 0) {
    std::printf("heat: %d steps on %d x %d cells and %d ranks, %.1e from the exact solution\n",
                steps, height, width, grid.size(), error);
  }
  return error < 1e-12 ? 0 : 1;
}
