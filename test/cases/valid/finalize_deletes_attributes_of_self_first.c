/* ranks: 2 */
/* MPI_Finalize deletes MPI_COMM_SELF's attributes newest first, while MPI still works. */
#include <mpi.h>
#include <stdint.h>

static int order;

static int note(MPI_Comm comm, int keyval, void* value, void* extra) {
  int finalized, one = 1, ranks = 0;
  (void)keyval, (void)extra;
  MPI_Finalized(&finalized);
  MPI_Allreduce(&one, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (comm == MPI_COMM_SELF && !finalized && ranks == 2) order = 10 * order + (int)(intptr_t)value;
  return MPI_SUCCESS;
}

int main(int argc, char** argv) {
  int before, started, ended;
  MPI_Initialized(&before);
  MPI_Init(&argc, &argv);
  for (intptr_t i = 1; i <= 3; ++i) {
    int keyval;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note, &keyval, 0);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, (void*)i);
    MPI_Comm_free_keyval(&keyval);
  }
  MPI_Finalize();
  MPI_Initialized(&started);
  MPI_Finalized(&ended);
  return !(order == 321 && !before && started && ended);
}
