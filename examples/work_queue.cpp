// Ranks take tasks from a shared counter with one-sided atomics, so nobody has to hand them out.
#include <cstdio>
#include <functional>
#include <mpixx/mpixx.hpp>

namespace {

constexpr long tasks = 200;
constexpr long numbers_per_task = 500;

bool is_prime(long number) {
  for (long divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return number > 1;
}

long primes_in(long task) {
  long found = 0;
  for (long each = 0; each < numbers_per_task; ++each) {
    found += is_prime(task * numbers_per_task + each) ? 1 : 0;
  }
  return found;
}

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  const mpixx::at next_task{0};
  const mpixx::at total{1};
  const mpixx::window<long> counters{world, world.rank() == 0 ? 2U : 0U};
  {
    const auto epoch = counters.lock(0, mpixx::lock_type::shared);
    for (long task = 0; (task = epoch.fetch_and_op(1, next_task, std::plus{})) < tasks;) {
      epoch.accumulate(primes_in(task), total, std::plus{});
    }
  }
  world.barrier();

  const long primes = counters.lock(0, mpixx::lock_type::shared).get(total);
  if (world.rank() == 0) std::printf("%ld primes below %ld\n", primes, tasks * numbers_per_task);
  return primes == 9592 ? 0 : 1;
}
