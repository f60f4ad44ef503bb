/* Ranks write neighbouring blocks that are not aligned to pages; a later reader finds every byte,
 * and after sync, barrier, sync each rank sees the others' newest bytes.
 * On a network file system, give each rank its own mount of the folder: ./case FOLDER0 FOLDER1
 * ranks: 2 */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 1000, ROUNDS = 8 };

static int wrong_bytes(MPI_File file, int size, int generation) {
  char block[BLOCK];
  int wrong = 0;
  for (int i = 0; i < ROUNDS * size; i++) {
    memset(block, 0, BLOCK);
    MPI_File_read_at(file, (MPI_Offset)i * BLOCK, block, BLOCK, MPI_CHAR, MPI_STATUS_IGNORE);
    for (int j = 0; j < BLOCK; j++) wrong += block[j] != generation + i % size;
  }
  return wrong;
}

static void write_blocks(MPI_File file, int rank, int size, int generation) {
  char block[BLOCK];
  memset(block, generation + rank, BLOCK);
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Offset at = (MPI_Offset)(round * size + rank) * BLOCK;
    MPI_File_write_at(file, at, block, BLOCK, MPI_CHAR, MPI_STATUS_IGNORE);
  }
}

int main(int argc, char** argv) {
  int rank, size;
  MPI_File file;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  if (argc > 1 + rank && chdir(argv[1 + rank]) != 0) MPI_Abort(MPI_COMM_WORLD, 2);

  MPI_File_open(MPI_COMM_WORLD, "blocks.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                &file);
  write_blocks(file, rank, size, 'a');
  MPI_File_close(&file);
  MPI_Barrier(MPI_COMM_WORLD);

  MPI_File_open(MPI_COMM_WORLD, "blocks.dat", MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  int lost = wrong_bytes(file, size, 'a');
  MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file);
  write_blocks(file, rank, size, 'A');
  MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file);
  int stale = wrong_bytes(file, size, 'A');
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_File_close(&file);

  if (lost || stale)
    printf("rank %d: %d bytes lost after closing, %d wrong after syncing\n", rank, lost, stale);
  MPI_Finalize();
  return lost || stale;
}
