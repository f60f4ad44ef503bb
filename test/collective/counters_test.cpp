// Counters that wrap around in a job that runs for months.
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cstdint>
#include <random>

#include "mpixx/comm/detail/collectives.hpp"
#include "mpixx/core/comm/id_cycle.hpp"
#include "mpixx/type/datatype.hpp"
#include "test/collective/world.hpp"

namespace mpixx::test {
namespace {

using detail::comm_state;
namespace collective = detail::collective;

collective::allreduce sum_of(const int& in, int& out) {
  const auto& type = detail::state_of(predefined::int_);
  return {
      .send = {&in, 1, type}, .receive = {&out, 1, type}, .operation = predefined_reduction::sum};
}

void check_apart(comm_state& comm, std::uint64_t distance) {
  const std::array in{1, 100};
  std::array out{0, 0};
  std::array<request, 2> sums;
  sums[0] = collective::persistent(comm, sum_of(in[0], out[0]));
  for (std::uint64_t& made : comm.collectives_made) made += distance - 1;
  sums[1] = collective::persistent(comm, sum_of(in[1], out[1]));
  sums[comm.rank % 2].start();
  sums[1 - comm.rank % 2].start();
  for (request& each : sums) each.wait();
  CHECK(out == std::array{comm.remote.size(), 100 * comm.remote.size()});
  collective::run(comm, sum_of(in[1], out[0]));
  CHECK(out[0] == 100 * comm.remote.size());
}

TEST_CASE("persistent collectives stay apart, however many calls lie between them") {
  for (const int bits : {24, 32, 40, 48}) {
    CAPTURE(bits);
    check_apart(*duplicate(world()), std::uint64_t{1} << bits);
    if (world().size() > 1) check_apart(*divided_world(1), std::uint64_t{1} << bits);
  }
}

TEST_CASE("an id that wraps around is skipped while it is in use") {
  detail::id_cycle cycle{64, 8};
  detail::id_cycle::id_set used;
  std::minstd_rand random{1};
  for (int step = 0; step < 3000; ++step) {
    const std::uint32_t id = cycle.take([&] { return used; });
    REQUIRE((id != 0 && id < 64 && used.insert(id).second));
    while (used.size() > 20 + random() % 20) used.erase(random() % 64);
  }
}

}  // namespace
}  // namespace mpixx::test
