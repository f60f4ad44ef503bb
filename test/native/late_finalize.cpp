// A library that found MPI initialized by a session goes on using it, and finalizes it at exit.
#include <cstdlib>
#include <mpixx/c_handles.hpp>

int main() {
  // Registered first, so that it runs after the process has left its job.
  if (std::atexit([] { MPI_Finalize(); }) != 0) return 1;
  int size = 0;
  {
    const mpixx::session session;
    size = session.world().size();
    int initialized = 0;
    MPI_Initialized(&initialized);
    if (initialized == 0) return 1;
  }
  int sum = 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  return sum == size ? 0 : 1;
}
