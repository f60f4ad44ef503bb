// A halo exchange between tiles that stay on the GPU. It needs no CUDA header or library to build.
#include <cstdio>
#include <mpixx/mpixx.hpp>
#include <vector>

namespace {

constexpr int side = 512;  // Of one rank's tile, without its halo.
constexpr int pitch = side + 2;

// The cells 1 to `side` in each direction, and a halo around them.
class device_tile {
 public:
  explicit device_tile(const std::vector<double>& cells) : cells_{cells} {}

  mpixx::device_span<double> cells() { return cells_.span(); }
  mpixx::device_span<double> row(int y) { return cells().subspan(y * pitch + 1, side); }
  // One kernel packs a column, and one unpacks it.
  mpixx::typed_span<double> column(int x) { return {cells_.data() + pitch + x, 1, column_}; }

 private:
  mpixx::device_buffer<double> cells_;
  mpixx::datatype column_ = mpixx::datatype::vector(side, 1, pitch, mpixx::datatype::of<double>());
};

// All of this takes its turn in the stream, between a solver's kernels, and the host runs ahead.
// Sends come first, because the stream waits at a receive.
void exchange_halos(const mpixx::cartesian_communicator& grid, mpixx::stream_queue& queue,
                    device_tile& tile) {
  for (const int step : {1, -1}) {
    const int edge = step == 1 ? side : 1;
    const int halo = side + 1 - edge - step;
    const auto [above, below] = grid.shift(0, step);
    const auto [left, right] = grid.shift(1, step);
    queue.send(tile.row(edge), below);
    queue.send(tile.column(edge), right);
    queue.receive(tile.row(halo), above);
    queue.receive(tile.column(halo), left);
  }
}

}  // namespace

int main() {
  mpixx::session session;
  const mpixx::cartesian_communicator grid{session.world(),
                                           {{.periodic = true}, {.periodic = true}}};
  const std::vector<int> place = grid.coordinates();
  const int height = side * grid.dimensions()[0].extent;
  const int width = side * grid.dimensions()[1].extent;

  // Each cell of the torus holds its own number.
  const auto number = [&](int y, int x) {
    const int row = (place[0] * side + y + height) % height;
    return static_cast<double>(row) * width + (place[1] * side + x + width) % width;
  };
  std::vector<double> cells(std::size_t{pitch} * pitch, -1);
  for (int y = 1; y <= side; ++y) {
    for (int x = 1; x <= side; ++x) cells[y * pitch + x] = number(y, x);
  }

  device_tile tile{cells};
  mpixx::cuda_stream default_stream = nullptr;
  mpixx::stream_queue queue{grid, default_stream};
  exchange_halos(grid, queue, tile);
  queue.wait();
  cells = tile.cells().download();

  int wrong = 0;
  for (int along = 1; along <= side; ++along) {
    for (const int halo : {0, side + 1}) {
      if (cells[halo * pitch + along] != number(halo, along)) ++wrong;
      if (cells[along * pitch + halo] != number(along, halo)) ++wrong;
    }
  }
  wrong = grid.allreduce(wrong, std::plus{});
  if (grid.rank() == 0)
    std::printf("gpu_halo: %d ranks, %d wrong halo cells\n", grid.size(), wrong);
  return wrong == 0 ? 0 : 1;
}
