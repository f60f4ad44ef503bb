// A C++ program that fails on every rank, or that hangs if it has an argument.
#include <mpixx/mpixx.hpp>

int main(int count, char** /*words*/) {
  const mpixx::session session;
  const mpixx::communicator world = session.world();
  if (count == 1) world.send(count, mpixx::to{99}); /* send */
  return world.receive<int>(mpixx::from{0});        /* receive */
}
