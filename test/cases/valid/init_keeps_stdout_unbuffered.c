/* ranks: 1 */
/* Valid C, on which MPI is silent: a program that made stdout unbuffered before MPI_Init still
   has its progress marks written at once afterwards. */
#include <mpi.h>
#include <stdio.h>
#include <stdio_ext.h>

#define CHECK(ok) \
  ((ok) ? 0 : (fprintf(stderr, "line %d: not %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

int main(int argc, char** argv) {
  setvbuf(stdout, NULL, _IONBF, 0);
  MPI_Init(&argc, &argv);
  printf("step %d ", argc);
  fputs("of many ", stdout);
  putchar('.');
  CHECK(__fpending(stdout) == 0);
  return MPI_Finalize();
}
