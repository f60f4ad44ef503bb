// An exception takes a window from one rank while the others use it. They get a process_failure,
// and no access reaches the memory afterwards.
#include <algorithm>
#include <span>
#include <stdexcept>
#include <vector>

#include "mpixx/mpixx.hpp"

namespace {

constexpr long untouched = -7;

bool leaves_memory_alone(const mpixx::communicator& world, int thrower, std::size_t length) {
  std::vector<long> memory(length * world.size());
  bool has_right_error = false;
  bool has_read_other_data = false;
  try {
    const mpixx::window<long> window{world, std::span{memory}};
    const std::vector<long> data(length, 1);
    std::vector<long> read_back(length);
    for (int step = 0;; ++step) {
      if (world.rank() == thrower && step == 20) throw std::logic_error{"the step fails"};
      window.lock((thrower + 1) % world.size(), mpixx::lock_type::shared).close();
      const auto epoch = window.lock(thrower, mpixx::lock_type::shared);
      const mpixx::at own_part{static_cast<std::int64_t>(length) * world.rank()};
      epoch.put(std::span{data}, own_part);
      epoch.flush();
      for (int each = 0; each < 4; ++each) {
        epoch.get(std::span{read_back}, own_part);
        epoch.flush();
        has_read_other_data |= read_back != data;
      }
    }
  } catch (const std::logic_error&) {
    has_right_error = true;
  } catch (const mpixx::process_failure& problem) {
    has_right_error = problem.error_class() == mpixx::errc::revoked;
  }
  std::ranges::fill(memory, untouched);
  world.barrier();
  return has_right_error && !has_read_other_data &&
         std::ranges::all_of(memory, [](long each) { return each == untouched; });
}

}  // namespace

int main() {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  bool is_right = true;
  for (int round = 0; round < 12; ++round) {
    is_right &=
        leaves_memory_alone(world, round % world.size(), std::size_t{4} << (5 * (round % 4)));
  }
  return is_right ? 0 : 1;
}
