// Sessions beside each other, beside MPI_Init, and under exceptions.
#include <mpi.h>

#include <catch2/catch_test_macros.hpp>
#include <mpixx/mpixx.hpp>
#include <stdexcept>

TEST_CASE("sessions follow each other and nest") {
  for (int round = 0; round < 2; ++round) {
    const mpixx::session outer;
    {
      const mpixx::session inner{mpixx::thread_level::multiple};
    }
    CHECK(outer.world().allreduce(1, std::plus{}) == outer.world().size());
    CHECK(outer.self().size() == 1);
  }
}

TEST_CASE("a session that an exception destroys waits for nobody") {
  try {
    const mpixx::session session;
    if (session.world().rank() == 0) throw std::runtime_error{"only here"};
    // Rank 0 sends this only once its own session has gone.
    CHECK(session.world().receive<int>(mpixx::from{0}) == 7);
  } catch (const std::runtime_error&) {
    const mpixx::session again;
    for (int rank = 1; rank < again.world().size(); ++rank) again.world().send(7, mpixx::to{rank});
  }
}

TEST_CASE("C calls and native calls share one world") {
  MPI_Init(nullptr, nullptr);
  {
    const mpixx::session session;
    const mpixx::communicator world = session.world();
    world.send(world.rank(), mpixx::to{world.rank()}, mpixx::tag{3});
    int got = -1;
    MPI_Recv(&got, 1, MPI_INT, world.rank(), 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(got == world.rank());
  }
  CHECK(MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS);
  const mpixx::session outlasting;
  MPI_Finalize();
  CHECK(outlasting.world().allreduce(1, std::plus{}) == outlasting.world().size());
}
