/* ranks: 2 */
/* A struct of 256 padded pairs and 256 bytes at absolute addresses commits,
 * has the right size, and travels from MPI_BOTTOM without touching padding. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { N = 256 };

int main(int argc, char** argv) {
  static struct {
    short value;
    int index;
  } pairs[N];
  static unsigned char bytes[N];
  int rank, size, lengths[2] = {N, N};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  memset(pairs, rank ? 0x7f : 0, sizeof pairs);
  for (int i = 0; rank == 0 && i < N; i++)
    pairs[i].value = (short)-i, pairs[i].index = 7 * i, bytes[i] = (unsigned char)i;
  MPI_Aint addresses[2];
  MPI_Get_address(pairs, &addresses[0]);
  MPI_Get_address(bytes, &addresses[1]);
  MPI_Datatype parts[2] = {MPI_SHORT_INT, MPI_BYTE}, type;
  MPI_Type_create_struct(2, lengths, addresses, parts, &type);
  MPI_Type_commit(&type);
  MPI_Type_size(type, &size);
  MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD);
  int wrong = size != N * (int)(sizeof(short) + sizeof(int) + 1);
  for (int i = 0; i < N; i++)
    wrong |= pairs[i].value != -i || pairs[i].index != 7 * i || bytes[i] != i ||
             ((unsigned char*)&pairs[i])[sizeof(short)] != (rank ? 0x7f : 0);
  if (wrong) {
    printf("rank %d: wrong size (%d), data or padding\n", rank, size);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Type_free(&type);
  return MPI_Finalize();
}
