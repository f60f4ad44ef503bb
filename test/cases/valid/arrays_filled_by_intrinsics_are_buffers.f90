! ranks: 1
! Valid: an allocatable array that an intrinsic filled is a buffer, and so are its sections.
! gfortran leaves the field `span` of such an array's descriptor unset, so the stack is filled first.
program arrays_filled_by_intrinsics_are_buffers
  use mpi_f08
  implicit none
  integer :: i
  call MPI_Init()
  call fill_stack()
  call send_from_stack([(i, i = 1, 12)])
  call MPI_Finalize()
end program

subroutine fill_stack()
  integer(8), volatile :: words(1000)
  words = 16
end subroutine

subroutine send_from_stack(numbers)
  use mpi_f08
  implicit none
  integer :: numbers(12), got(12)
  integer, allocatable, asynchronous :: table(:, :), odd(:)
  type(MPI_Request) :: request
  table = reshape(numbers, [4, 3])
  odd = pack(numbers, mod(numbers, 2) == 1)
  call MPI_Isend(table, 12, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
  call expect(numbers, 'a whole array')
  call MPI_Isend(table(::2, :), 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
  call expect(numbers(::2), 'a section')
  call MPI_Isend(odd, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
  call expect(numbers(::2), 'a packed array')
contains
  subroutine expect(wanted, what)
    integer :: wanted(:)
    character(*) :: what
    call MPI_Recv(got, size(wanted), MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(got(:size(wanted)) == wanted), what)
  end subroutine
  include 'check.inc'
end subroutine
