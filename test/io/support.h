/* What the tests of files on several clients share. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CHECK(ok)                                                                            \
  ((ok) ? 0                                                                                  \
        : (fprintf(stderr, "rank %d, %s, line %d: not %s\n", rank, __func__, __LINE__, #ok), \
           MPI_Abort(MPI_COMM_WORLD, 1)))

static int rank, size;

/* Each argument is a mount of one folder, and the ranks take them in turn. */
static inline void start(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const char* const folder = argc > 1 ? argv[1 + rank % (argc - 1)] : getenv("TEST_TMPDIR");
  CHECK(folder == NULL || chdir(folder) == 0);
}

static inline int class_of(int code) {
  int error_class = -1;
  MPI_Error_class(code, &error_class);
  return error_class;
}

/* An error on the file ends the job. */
static inline MPI_File open_file(MPI_Comm comm, const char* name, int mode) {
  MPI_File file;
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
  MPI_File_open(comm, name, mode, MPI_INFO_NULL, &file);
  MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
  return file;
}

/* Shows `count` bytes of every `period`, from byte `first` on. */
static inline void view_stripes(MPI_File file, int first, int count, int period) {
  MPI_Datatype run, filetype;
  MPI_Type_contiguous(count, MPI_BYTE, &run);
  MPI_Type_create_resized(run, 0, period, &filetype);
  MPI_Type_commit(&filetype);
  MPI_File_set_view(file, first, MPI_BYTE, filetype, "native", MPI_INFO_NULL);
  MPI_Type_free(&run);
  MPI_Type_free(&filetype);
}
