// Runs the tests inside the job.
#include <catch2/catch_session.hpp>

#include "mpixx/core/comm/runtime.hpp"

int main(int argc, char** argv) {
  auto& runtime = mpixx::detail::runtime::acquire(mpixx::thread_level::single);
  const int status = Catch::Session{}.run(argc, argv);
  if (status == 0) runtime.release();
  return status;
}
