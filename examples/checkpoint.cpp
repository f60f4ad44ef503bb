// A run saves its state in one file and stops. Fewer ranks then restart from that file, and must
// end exactly where a run that was never interrupted does.
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <mpixx/mpixx.hpp>
#include <random>
#include <string>
#include <vector>

namespace {

constexpr std::int64_t all_cells = 1000;

struct header {
  std::int64_t cells = all_cells;
  std::int64_t step = 0;
};

// A ring of cells, of which each rank has a stretch.
struct simulation {
  explicit simulation(const mpixx::communicator& ranks) : ring{ranks, {{.periodic = true}}} {
    for (std::int64_t cell = first(0); cell < first(1); ++cell) cells.push_back(cell * cell);
  }

  [[nodiscard]] std::int64_t first(int ranks_further) const {
    return all_cells * (ring.rank() + ranks_further) / ring.size();
  }

  void run_until(std::int64_t step) {
    const auto [left, right] = ring.shift(0);
    for (; now.step < step; ++now.step) {
      auto before = ring.send_receive<std::uint64_t>(cells.back(), right, left);
      for (std::uint64_t& cell : cells) cell = 31 * cell + std::exchange(before, cell);
    }
  }

  void save(const std::string& name) const {
    using enum mpixx::open_mode;
    const mpixx::file out{ring, name, write_only | create | truncate};
    if (ring.rank() == 0) out.write(now);
    out.set_view<std::uint64_t>(sizeof now);
    out.write_all(cells, mpixx::at{first(0)});
    out.sync();
  }

  void restore(const std::string& name) {
    const mpixx::file in{ring, name, mpixx::open_mode::read_only};
    now = in.read_all(header{});
    in.set_view<std::uint64_t>(sizeof now);
    in.read_all(cells, mpixx::at{first(0)});
  }

  mpixx::cartesian_communicator ring;
  header now;
  std::vector<std::uint64_t> cells;
};

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  std::string name = std::filesystem::temp_directory_path() /
                     ("checkpoint-" + std::to_string(std::random_device{}()));
  world.broadcastv(name, mpixx::root{0});

  simulation whole{world};
  whole.run_until(60);
  whole.save(name);
  whole.run_until(100);
  const std::vector<std::uint64_t> expected = whole.ring.allgatherv(whole.cells);

  const bool lost = world.rank() == 1;
  const mpixx::communicator survivors = world.split(lost ? mpixx::undefined : 0);
  if (lost) return 0;
  simulation restarted{survivors};
  restarted.restore(name);
  const std::int64_t restarted_at = restarted.now.step;
  restarted.run_until(100);
  const bool same = restarted_at == 60 && survivors.allgatherv(restarted.cells) == expected;

  if (world.rank() == 0) {
    mpixx::file::remove(name);
    std::printf("checkpoint: %d ranks restarted at step %ld, and ended %s\n", survivors.size(),
                restarted_at, same ? "in the same state" : "ELSEWHERE");
  }
  return same ? 0 : 1;
}
