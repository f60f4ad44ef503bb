/* Times a collective write of a cube of doubles that is distributed in blocks, from open to close.
 *
 *   block_write FILE [EDGE]
 *
 * It prints the median in milliseconds for each order of the array, without and with a layer of
 * ghost cells in memory, and checks every byte of the file. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { rounds = 9 };

static int ascending(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) -
         (*(const double*)left < *(const double*)right);
}

static void check_file(const char* name, long cells) {
  FILE* file = fopen(name, "rb");
  double row[1024];
  long cell = 0;
  for (size_t got; file != NULL && (got = fread(row, sizeof *row, 1024, file)) != 0;) {
    for (size_t each = 0; each < got && row[each] == (double)cell; ++each) ++cell;
  }
  if (cell != cells) MPI_Abort(MPI_COMM_WORLD, 1);
  fclose(file);
}

/* The first axis of the grid of ranks, which is cut most, is the slowest of the array or, if
 * `across`, its fastest. */
static double time_write(const char* name, int edge, int across, int ghosts) {
  int rank, size, grid[3] = {0, 0, 0}, whole[3], part[3], start[3], padded[3], inner[3];
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Dims_create(size, 3, grid);
  for (int axis = 2, rest = rank; axis >= 0; --axis) {
    const int parts = grid[across ? 2 - axis : axis], place = rest % parts;
    rest /= parts;
    whole[axis] = edge;
    start[axis] = edge * place / parts;
    part[axis] = edge * (place + 1) / parts - start[axis];
    padded[axis] = part[axis] + 2 * ghosts;
    inner[axis] = ghosts;
  }
  double* field = malloc(sizeof(double) * padded[0] * padded[1] * padded[2]);
  double* cell = field;
  for (long z = start[0] - ghosts; z < start[0] + part[0] + ghosts; ++z)
    for (long y = start[1] - ghosts; y < start[1] + part[1] + ghosts; ++y)
      for (long x = start[2] - ghosts; x < start[2] + part[2] + ghosts; ++x)
        *cell++ = (double)((z * edge + y) * edge + x);
  MPI_Datatype in_file, in_memory;
  MPI_Type_create_subarray(3, whole, part, start, MPI_ORDER_C, MPI_DOUBLE, &in_file);
  MPI_Type_create_subarray(3, padded, part, inner, MPI_ORDER_C, MPI_DOUBLE, &in_memory);
  MPI_Type_commit(&in_file);
  MPI_Type_commit(&in_memory);

  double times[rounds];
  for (int round = 0; round < rounds; ++round) {
    MPI_File file;
    if (rank == 0) remove(name);
    MPI_Barrier(MPI_COMM_WORLD);
    const double began = MPI_Wtime();
    MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_DOUBLE, in_file, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, field, 1, in_memory, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    times[round] = MPI_Wtime() - began;
  }
  if (rank == 0) check_file(name, (long)edge * edge * edge);
  MPI_Type_free(&in_file);
  MPI_Type_free(&in_memory);
  free(field);
  qsort(times, rounds, sizeof *times, ascending);
  return times[rounds / 2];
}

int main(int argc, char** argv) {
  const int edge = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 256;
  int rank;
  if (argc < 2 || edge < 1) return fputs("usage: block_write FILE [EDGE]\n", stderr), 2;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  for (int across = 0; across < 2; ++across) {
    for (int ghosts = 0; ghosts < 2; ++ghosts) {
      const double seconds = time_write(argv[1], edge, across, ghosts);
      if (rank != 0) continue;
      printf("%s%s %.2f\n", across ? "across" : "along", ghosts ? "_ghosts" : "", 1e3 * seconds);
    }
  }
  if (rank == 0) remove(argv[1]);
  return MPI_Finalize();
}
