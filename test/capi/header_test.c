/* Compiled as the oldest and the newest C, and as the oldest C++, with every warning an error. */
#include <mpi.h>

static MPI_Datatype in_static_initializer = MPI_INT;

int main(void) {
  switch (MPI_Type_toint(in_static_initializer) == 0x209 ? MPI_SUCCESS : MPI_ERR_TYPE) {
    case MPI_SUCCESS:
      return sizeof(MPI_Status) != sizeof(MPI_Fint) * MPI_F_STATUS_SIZE;
    default:
      return 1;
  }
}
