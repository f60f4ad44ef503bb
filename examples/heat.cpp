// Heat spreads over a plate that is divided among the ranks. Each rank updates the middle of its
// tile while the edges travel.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <mpixx/mpixx.hpp>
#include <numbers>
#include <range/v3/view/stride.hpp>
#include <span>
#include <vector>

namespace {

constexpr int side = 96;  // Of one rank's tile, without its halo.
constexpr int steps = 200;
constexpr double rate = 0.2;

// The cells 1 to `side` in each direction, and a halo around them.
class tile {
 public:
  double& operator()(int y, int x) { return cells_[y * pitch + x]; }
  std::span<double> row(int y) { return {&(*this)(y, 1), side}; }
  // A strided view travels as a layout: nothing is copied first.
  auto column(int x) {
    return std::span{&(*this)(1, x), (side - 1) * pitch + 1} | ranges::views::stride(pitch);
  }

 private:
  static constexpr int pitch = side + 2;
  std::vector<double> cells_ = std::vector<double>(std::size_t{pitch} * pitch);
};

std::vector<mpixx::request> start_halo_exchange(const mpixx::cartesian_communicator& grid,
                                                tile& heat) {
  std::vector<mpixx::request> halos;
  for (const int step : {1, -1}) {
    const int edge = step == 1 ? side : 1;
    const int halo = side + 1 - edge - step;
    const auto [above, below] = grid.shift(0, step);
    const auto [left, right] = grid.shift(1, step);
    halos.push_back(grid.start_send_receive(heat.row(edge), below, heat.row(halo), above));
    halos.push_back(grid.start_send_receive(heat.column(edge), right, heat.column(halo), left));
  }
  return halos;
}

void advance(const mpixx::cartesian_communicator& grid, tile& now, tile& next) {
  const auto update = [&](int y, int x) {
    const double around = now(y - 1, x) + now(y + 1, x) + now(y, x - 1) + now(y, x + 1);
    next(y, x) = now(y, x) + rate * (around - 4 * now(y, x));
  };
  std::vector<mpixx::request> halos = start_halo_exchange(grid, now);
  for (int y = 2; y < side; ++y) {
    for (int x = 2; x < side; ++x) update(y, x);
  }
  mpixx::wait_all(halos);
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

  tile now;
  tile next;
  for (int y = 1; y <= side; ++y) {
    for (int x = 1; x <= side; ++x) now(y, x) = shape(y, x);
  }
  for (int step = 0; step < steps; ++step) {
    advance(grid, now, next);
    std::swap(now, next);
  }

  double error = 0;
  for (int y = 1; y <= side; ++y) {
    for (int x = 1; x <= side; ++x)
      error = std::max(error, std::abs(now(y, x) - fading * shape(y, x)));
  }
  error = grid.allreduce(error, mpixx::maximum{});
  if (grid.rank() == 0) {
    std::printf("heat: %d steps on %d x %d cells and %d ranks, %.1e from the exact solution\n",
                steps, height, width, grid.size(), error);
  }
  return error < 1e-12 ? 0 : 1;
}
