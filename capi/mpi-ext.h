/* Programs written for Open MPI look here for its extensions: MPIX_Query_cuda_support, and the
   calls that mitigate failures. mpi.h declares them, and these macros tell that it does. */
#ifndef MPIXX_MPI_EXT_H
#define MPIXX_MPI_EXT_H

#include <mpi.h>

#define OMPI_HAVE_MPI_EXT 1
#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ISHRINK 1

#endif
