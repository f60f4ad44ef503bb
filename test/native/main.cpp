// Runs the tests in one session.
#include <catch2/catch_session.hpp>

#include "test/native/world.hpp"

namespace {
mpixx::session* current = nullptr;
}

mpixx::session& test_session() { return *current; }

int main(int argc, char** argv) {
  mpixx::session session;
  current = &session;
  const int failures = Catch::Session{}.run(argc, argv);
  // The other ranks may be waiting for one whose test ended early.
  if (failures != 0) session.world().abort(1);
  return 0;
}
