// Prints the sum of the ranks, through the native API.
#include <cstdio>
#include <functional>
#include <mpixx/mpixx.hpp>

int main() {
  mpixx::session session;
  mpixx::communicator world = session.world();
  const int sum = world.allreduce(world.rank(), std::plus{});
  if (world.rank() == 0) std::printf("sum %d\n", sum);
}
