// Runs the tests of a program on each of two ranks.
#include <catch2/catch_session.hpp>

#include "test/gpu/support.hpp"

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, thread_level, &provided);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  other = 1 - rank;
  is_local = std::getenv("MPIXX_TRANSPORT") == nullptr;
  const int failures = Catch::Session{}.run(argc, argv);
  MPI_Finalize();
  return failures;
}
