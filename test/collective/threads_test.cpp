// Collectives and constructors from several threads at once.
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <thread>
#include <vector>

#include "mpixx/comm/detail/collectives.hpp"
#include "test/collective/world.hpp"

namespace mpixx::test {
namespace {

// Threads cannot be disallowed again, so this file is the last of its program.
TEST_CASE("threads make and use communicators at the same time") {
  namespace collective = detail::collective;
  detail::runtime& runtime = detail::runtime::acquire(thread_level::multiple);
  std::atomic<int> wrong = 0;
  const auto work = [&wrong](int tag) {
    const int rounds = world().size() > 5 ? 12 : 100;  // The threads of many ranks are slow.
    for (int round = 0; round < rounds; ++round) {
      const auto comm = create_group(world(), world().local, tag);
      std::vector<int> sums(round % 3 == 0 ? 5000 : 1, tag);
      const collective::allreduce what{
          .receive = {sums.data(), std::ssize(sums), detail::state_of(predefined::int_)},
          .in_place = true};
      if (round % 2 == 0) {
        collective::run(*comm, what);
      } else {
        collective::start(*comm, what).wait();
      }
      if (sums != std::vector(sums.size(), tag * comm->size())) ++wrong;
    }
  };
  std::vector<std::jthread> threads;
  for (const int tag : {1, 2, 3, 4, 5, 6}) threads.emplace_back(work, tag);
  threads.clear();
  runtime.release();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace mpixx::test
