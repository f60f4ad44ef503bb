// Spawning and ports in the native API. The children run this program too.
#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "test/native/world.hpp"

using mpixx::root;

TEST_CASE("children meet their parents, and later connect to them through a published port") {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  mpixx::communicator others = session.parent();
  const bool is_child = static_cast<bool>(others);
  std::optional<mpixx::port> door;
  if (!is_child) {
    if (world.rank() == 0) door.emplace().publish("parents");
    others = world.spawn({{.command = std::filesystem::canonical("/proc/self/exe"), .ranks = 3}});
  }
  CHECK(others.allreduce(1, std::plus{}) == (is_child ? 2 : 3));
  others.disconnect();
  CHECK(!others);
  CHECK(!session.parent());

  others = is_child ? world.connect(mpixx::port::look_up("parents"))
                    : world.accept(door ? door->name() : "");
  CHECK(others.merge(is_child).size() == 5);
  others.disconnect();
  door.reset();
  if (is_child) return;
  world.barrier();
  CHECK(error_of([] { return mpixx::port::look_up("parents"); }) == mpixx::errc::name);
  CHECK(error_of([&] { return world.spawn({{"/no/such/program"}}, root{1}); }) ==
        mpixx::errc::spawn);
}
