// Solves Poisson's equation on a square by conjugate gradients, with Eigen's arrays. The dot
// products are reproducible sums, so the solution has the same bits on any number of ranks.
//
//   mpicxx -std=c++20 -O2 $(pkg-config --cflags eigen3) conjugate_gradients.cpp
#include <Eigen/Core>
#include <cstdio>
#include <mpixx/algorithms/halo_exchange.hpp>
#include <mpixx/algorithms/measurements.hpp>
#include <mpixx/algorithms/reproducible_sum.hpp>
#include <span>

namespace {

using field = Eigen::ArrayXXd;
constexpr int side = 48;

// One rank's block of the square, which is zero beyond its edges.
class poisson {
 public:
  explicit poisson(const mpixx::communicator& comm) : grid_{comm, {{}, {}}} {}

  // Gives this rank's part of a field that covers the square.
  [[nodiscard]] field part_of(const field& whole) const {
    return whole.block(cut(0, 0), cut(1, 0), rows_, columns_);
  }

  // Applies the five-point Laplacian, negated.
  field times(const field& x) {
    const auto running = measured.timer("stencil").start();
    padded_.block(1, 1, rows_, columns_) = x;
    halos_();
    const auto at = [&](int row, int column) {
      return padded_.block(row, column, rows_, columns_);
    };
    return 4 * x - at(0, 1) - at(2, 1) - at(1, 0) - at(1, 2);
  }

  double dot(const field& x, const field& y) {
    const auto running = measured.timer("dot product").start();
    const field products = x * y;
    return mpixx::reproducible_sum(grid_, std::span(products.data(), products.size()));
  }

  field solve(const field& b) {
    field x = field::Zero(rows_, columns_);
    field residual = b;
    field direction = b;
    std::int64_t& iterations = measured.counter("iterations");
    for (double norm = dot(b, b); norm > 1e-24 && iterations < 1000; ++iterations) {
      const field image = times(direction);
      const double step = norm / dot(direction, image);
      x += step * direction;
      residual -= step * image;
      const double before = std::exchange(norm, dot(residual, residual));
      direction = residual + norm / before * direction;
    }
    return x;
  }

  mpixx::measurements measured;

 private:
  [[nodiscard]] int cut(int axis, int further) const {
    return side * (grid_.coordinates()[axis] + further) / grid_.dimensions()[axis].extent;
  }

  mpixx::cartesian_communicator grid_;
  int rows_ = cut(0, 1) - cut(0, 0);
  int columns_ = cut(1, 1) - cut(1, 0);
  field padded_ = field::Zero(rows_ + 2, columns_ + 2);
  mpixx::halo_exchange halos_{
      grid_,
      mpixx::strided_span<double, 2>{padded_.data(), {rows_ + 2, columns_ + 2}, {1, rows_ + 2}},
      {.corners = false}};
};

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  const field exact = field::NullaryExpr(
      side, side, [](Eigen::Index row, Eigen::Index column) { return row * column % 7 - 3.0; });
  poisson alone{session.self()};
  const field b = alone.times(exact);

  poisson shared{world};
  const field x = shared.solve(shared.part_of(b));

  const double error =
      world.allreduce((x - shared.part_of(exact)).abs().maxCoeff(), mpixx::maximum{});
  const bool same =
      world.allreduce((x == shared.part_of(alone.solve(b))).all(), std::logical_and{});
  const mpixx::summary summary = shared.measured.summarize(world);
  if (world.rank() == 0) {
    std::printf("conjugate gradients: %.1e from the solution, with %s bits as on one rank\n%s",
                error, same ? "the same" : "NOT the same", summary.table().c_str());
  }
  return error < 1e-10 && same ? 0 : 1;
}
