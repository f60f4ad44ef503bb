! The calls that mitigate failures in all three Fortran bindings, on four ranks. Rank 3 dies.
program bindings
  use mpi_f08
  use mpi_f08_ext
  implicit none
  type(MPI_Comm) :: fewer
  type(MPI_Group) :: failed
  type(MPI_Request) :: request
  type(MPI_Status) :: status
  integer(MPI_ADDRESS_KIND) :: survives
  integer, asynchronous :: flag, got
  integer :: rank, other, code, number
  logical :: found

  call MPI_Init()
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, survives, found)
  call check(found .and. survives == 1, 'the attribute')
  if (rank == 3) then
    do other = 0, 2
      call MPI_Recv(got, 1, MPI_INTEGER, other, 0, MPI_COMM_WORLD, status)
    end do
    call kill(getpid(), 9)
  end if
  call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, request)
  call MPI_Send(rank, 1, MPI_INTEGER, 3, 0, MPI_COMM_WORLD)
  call MPI_Wait(request, status, code)
  call check(code == MPIX_ERR_PROC_FAILED_PENDING .and. request /= MPI_REQUEST_NULL, 'a stall')
  call MPI_Send(rank, 1, MPI_INTEGER, rank, 1, MPI_COMM_WORLD)
  call MPI_Wait(request, status, code)
  call check(code == MPI_SUCCESS .and. got == rank, 'a stalled receive that is matched')

  call MPIX_Comm_get_failed(MPI_COMM_WORLD, failed)
  call MPI_Group_size(failed, number)
  call check(number == 1, 'the failed group')
  flag = not(2**rank)
  call MPIX_Comm_iagree(MPI_COMM_WORLD, flag, request)
  call MPI_Wait(request, status, code)
  call check(code == MPIX_ERR_PROC_FAILED .and. flag == not(7), 'the flag of a failed iagree')
  call with_mpi(rank)
  call with_header()

  call MPIX_Comm_ishrink(MPI_COMM_WORLD, fewer, request)
  call MPI_Wait(request, status)
  call MPI_Allreduce(rank, number, 1, MPI_INTEGER, MPI_SUM, fewer, code)
  call check(code == MPI_SUCCESS .and. number == 3, 'the shrunken communicator')
  call MPI_Finalize()
  print '(a, i0)', 'finished ', rank
contains
  include 'check.inc'
end program

subroutine with_mpi(rank)
  use mpi
  use mpi_ext
  implicit none
  integer, intent(in) :: rank
  integer :: flag, code, number, copy

  flag = not(2 * 2**rank)
  call MPIX_Comm_agree(MPI_COMM_WORLD, flag, code)
  call check(code == MPIX_ERR_PROC_FAILED .and. flag == not(14), 'the flag of a failed agree')
  copy = MPI_COMM_WORLD
  call MPI_Comm_dup(MPI_COMM_WORLD, copy, code)
  call check(code == MPI_ERR_PROC_FAILED .and. copy == MPI_COMM_NULL, 'a failed constructor')
  call PMPIX_Comm_ack_failed(MPI_COMM_WORLD, 4, number, code)
  call check(number == 1, 'the number of acknowledged failures')
  call MPIX_Comm_agree(MPI_COMM_WORLD, flag, code)
  call check(code == MPI_SUCCESS, 'an agreement after the acknowledgement')
contains
  include 'check.inc'
end subroutine

subroutine with_header()
  implicit none
  include 'mpif.h'
  include 'mpif-ext.h'
  integer :: code, fewer, number
  logical :: revoked

  call check(OMPI_HAVE_MPI_EXT_FTMPI == 1, 'mpif-ext.h')
  call MPIX_Comm_revoke(MPI_COMM_WORLD, code)
  call MPIX_Comm_is_revoked(MPI_COMM_WORLD, revoked, code)
  call MPI_Barrier(MPI_COMM_WORLD, code)
  call check(revoked .and. code == MPIX_ERR_REVOKED, 'a revocation')
  call MPIX_Comm_shrink(MPI_COMM_WORLD, fewer, code)
  call MPI_Comm_size(fewer, number, code)
  call check(number == 3, 'the size after a shrink')
contains
  include 'check.inc'
end subroutine
