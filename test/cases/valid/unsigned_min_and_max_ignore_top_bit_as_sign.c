/* ranks: 2 */
/* MPI_MIN and MPI_MAX compare every unsigned type as unsigned, so a value with
 * the top bit set is the larger one. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>

#define CHECK(ok) \
  ((ok) ? 0 : (printf("line %d: %s\n", __LINE__, #ok), MPI_Abort(MPI_COMM_WORLD, 1)))

enum { N = 131 };

#define TRY(T, type)                                                                               \
  do {                                                                                             \
    T mine[N], low[N], high[N];                                                                    \
    for (int i = 0; i < N; i++) high[i] = mine[i] = i % 2 == rank ? (T) ~(i % 100) : (T)(i % 100); \
    MPI_Reduce(mine, low, N, type, MPI_MIN, 1, MPI_COMM_WORLD);                                    \
    MPI_Allreduce(MPI_IN_PLACE, high, N, type, MPI_MAX, MPI_COMM_WORLD);                           \
    for (int i = 0; i < N; i++) CHECK(high[i] == (T) ~(i % 100));                                  \
    for (int i = 0; rank == 1 && i < N; i++) CHECK(low[i] == (T)(i % 100));                        \
  } while (0)

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  TRY(unsigned char, MPI_UNSIGNED_CHAR);
  TRY(unsigned short, MPI_UNSIGNED_SHORT);
  TRY(unsigned, MPI_UNSIGNED);
  TRY(unsigned long, MPI_UNSIGNED_LONG);
  TRY(unsigned long long, MPI_UNSIGNED_LONG_LONG);
  TRY(uint8_t, MPI_UINT8_T);
  TRY(uint16_t, MPI_UINT16_T);
  TRY(uint32_t, MPI_UINT32_T);
  TRY(uint64_t, MPI_UINT64_T);
  return MPI_Finalize();
}
