/* Built against MPICH's ABI. With DECOY it is the library that its run path leads to. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

#ifdef DECOY
int MPI_Get_library_version(char* version, int* length) {
  *length = (int)strlen(strcpy(version, "decoy"));
  return MPI_SUCCESS;
}
#else
int main(void) {
  char version[MPI_MAX_LIBRARY_VERSION_STRING];
  int length;
  MPI_Get_library_version(version, &length);
  return puts(strtok(version, ",")) < 0;
}
#endif
