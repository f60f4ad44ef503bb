// Reads the clock and the machine's name.
#include "mpixx/comm/environment.hpp"

#include <chrono>
#include <ctime>

#include "mpixx/core/boot/wire/network.hpp"

namespace mpixx {

double wall_time() noexcept {
  return std::chrono::duration<double>{std::chrono::steady_clock::now().time_since_epoch()}.count();
}

double wall_tick() noexcept {
  timespec resolution{};
  ::clock_getres(CLOCK_MONOTONIC, &resolution);
  return static_cast<double>(resolution.tv_sec) + 1e-9 * static_cast<double>(resolution.tv_nsec);
}

std::string processor_name() { return detail::host_name(); }

}  // namespace mpixx
