! ranks: 1
! says: MPI_Isend & buf is an array section of 20 bytes & bytes 0 to 40
program count_exceeds_array_section
  use mpi_f08
  implicit none
  integer :: values(10) = 0
  type(MPI_Request) :: request
  call MPI_Init()
  call MPI_Isend(values(::2), 10, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, request)
  call MPI_Finalize()
end program
