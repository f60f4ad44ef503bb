! Programs written for Open MPI include this after mpif.h, which has
! the constants of the calls that mitigate failures.
      integer, parameter :: OMPI_HAVE_MPI_EXT = 1
      integer, parameter :: OMPI_HAVE_MPI_EXT_FTMPI = 1
