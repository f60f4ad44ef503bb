// Ranks agree on the world's hierarchy even if its first collective begins before all have started.
#include <sched.h>

#include <chrono>
#include <cstdlib>
#include <functional>
#include <string>
#include <thread>

#include "mpixx/mpixx.hpp"

namespace {

/// Binds this process to the first or the last processor that it may use.
void bind(bool to_last) {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  int chosen = -1;
  for (int each = 0; each < CPU_SETSIZE; ++each) {
    if (CPU_ISSET(each, &allowed) && (to_last || chosen < 0)) chosen = each;
  }
  CPU_ZERO(&allowed);
  CPU_SET(chosen, &allowed);
  ::sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace

int main() {
  const int rank = std::stoi(std::getenv("PMI_RANK"));
  bind(rank % 2 == 1);
  if (rank == 1) std::this_thread::sleep_for(std::chrono::milliseconds{300});
  mpixx::session session;
  const auto& world = session.world();
  return world.allreduce(1 << rank, std::plus{}) == (1 << world.size()) - 1 ? 0 : 1;
}
