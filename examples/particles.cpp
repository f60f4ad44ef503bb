// Particles drift round a ring of slabs, one for each rank, and migrate when they leave their own.
#include <array>
#include <cmath>
#include <cstdio>
#include <mpixx/algorithms/redistribute.hpp>
#include <random>
#include <vector>

namespace {

// It travels as it is: no macro, and nothing to commit.
struct particle {
  std::array<double, 3> position;
  double speed;
  int id;
  char kind;
};

struct census {
  long particles = 0;
  long sum_of_ids = 0;
  long misplaced = 0;

  friend bool operator==(const census&, const census&) = default;
};

// Rank `r` owns the slab from `r` to `r + 1`.
int owner_of(const particle& each, int ranks) {
  const int slab = static_cast<int>(std::floor(each.position[0]));
  return (slab % ranks + ranks) % ranks;
}

census take_census(const mpixx::communicator& comm, const std::vector<particle>& mine) {
  census own;
  for (const particle& each : mine) {
    own.particles += 1;
    own.sum_of_ids += each.id;
    own.misplaced += owner_of(each, comm.size()) != comm.rank() ? 1 : 0;
  }
  return comm.allreduce(own, [](const census& left, const census& right) {
    return census{left.particles + right.particles, left.sum_of_ids + right.sum_of_ids,
                  left.misplaced + right.misplaced};
  });
}

}  // namespace

int main() {
  mpixx::session session;
  const mpixx::communicator ring = session.world();

  constexpr int each_at_first = 1000;
  std::mt19937 random(ring.rank());
  std::uniform_real_distribution speed{-0.3, 0.3};
  std::vector<particle> mine(each_at_first);
  for (int id = ring.rank() * each_at_first; particle& each : mine) {
    each = {.position = {ring.rank() + 0.5, 0, 0}, .speed = speed(random), .id = id++, .kind = 'e'};
  }

  const census before = take_census(ring, mine);
  for (int step = 0; step < 100; ++step) {
    for (particle& each : mine) each.position[0] += each.speed;
    mpixx::redistribute(ring, mine, [&](const particle& p) { return owner_of(p, ring.size()); });
  }
  const census after = take_census(ring, mine);

  if (ring.rank() == 0) {
    std::printf("particles: %ld before, %ld after, %ld misplaced\n", before.particles,
                after.particles, after.misplaced);
  }
  return after == before ? 0 : 1;
}
