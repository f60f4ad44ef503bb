/* Programs written for Open MPI look here for MPIX_CUDA_AWARE_SUPPORT and MPIX_Query_cuda_support.
   mpi.h declares both. */
#ifndef MPIXX_MPI_EXT_H
#define MPIXX_MPI_EXT_H

#include <mpi.h>

#endif
