/* ranks: 2 */
/* Valid: under ulimit -f of 1 GiB, a window of 8 MiB can be allocated and freed 200 times. */
#include <mpi.h>
#include <stdio.h>
#include <sys/resource.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 30, 1 << 30});
  MPI_Init(&argc, &argv);
  for (int turn = 0; turn < 200; turn++) {
    char* memory;
    MPI_Win window;
    MPI_Win_allocate_shared(4 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    CHECK((memory[0] = 1));
    MPI_Win_free(&window);
  }
  return MPI_Finalize();
}
