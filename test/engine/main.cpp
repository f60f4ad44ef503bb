// Runs the tests within a session.
#include <catch2/catch_session.hpp>
#include <cstdlib>

#include "test/engine/support.hpp"

namespace mpixx::test {
namespace {

const session* current = nullptr;

}  // namespace

bool has_threads() { return std::getenv("TEST_THREADS") != nullptr; }

ring::ring() : world{current->world().duplicate()} {}

}  // namespace mpixx::test

int main(int argc, char** argv) {
  using mpixx::thread_level;
  const mpixx::session session{mpixx::test::has_threads() ? thread_level::multiple
                                                          : thread_level::single};
  mpixx::test::current = &session;
  const int status = Catch::Session{}.run(argc, argv);
  // A failed rank may have left others waiting for it.
  if (status != 0) session.world().abort(status);
  return 0;
}
