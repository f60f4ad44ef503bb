! The 8-byte latency between two ranks through C, `use mpi` and `use mpi_f08`. The three take turns
! within one run, so that they see the same cores and the same noise. It prints medians.
module bindings
  implicit none
  integer, parameter :: trips = 2000
  real(8) :: message = 0
contains
  subroutine through_c(me)
    use, intrinsic :: iso_c_binding
    use mpi, only: MPI_COMM_WORLD, MPI_REAL8, MPI_STATUS_SIZE
    integer, intent(in) :: me
    ! A handle is its Fortran value, whether C holds that in an int or in a pointer.
    interface
      subroutine send(buf, count, datatype, dest, tag, comm) bind(C, name='MPI_Send')
        import
        real(c_double) :: buf
        integer(c_int), value :: count, dest, tag
        integer(c_intptr_t), value :: datatype, comm
      end subroutine
      subroutine receive(buf, count, datatype, source, tag, comm, status) bind(C, name='MPI_Recv')
        import
        real(c_double) :: buf
        integer(c_int), value :: count, source, tag
        integer(c_intptr_t), value :: datatype, comm
        integer(c_int) :: status(*)
      end subroutine
    end interface
    integer(c_intptr_t), parameter :: world = MPI_COMM_WORLD, type = MPI_REAL8
    integer :: i, status(MPI_STATUS_SIZE)
    do i = me, me + 2 * trips - 1
      if (mod(i, 2) == 0) call send(message, 1, type, 1 - me, 0, world)
      if (mod(i, 2) == 1) call receive(message, 1, type, 1 - me, 0, world, status)
    end do
  end subroutine

  subroutine through_mpi(me)
    use mpi
    integer, intent(in) :: me
    integer :: i, status(MPI_STATUS_SIZE), ierror
    do i = me, me + 2 * trips - 1
      if (mod(i, 2) == 0) call MPI_Send(message, 1, MPI_REAL8, 1 - me, 0, MPI_COMM_WORLD, ierror)
      if (mod(i, 2) == 1) call MPI_Recv(message, 1, MPI_REAL8, 1 - me, 0, MPI_COMM_WORLD, status, ierror)
    end do
  end subroutine

  subroutine through_f08(me)
    use mpi_f08
    integer, intent(in) :: me
    type(MPI_Status) :: status
    integer :: i
    do i = me, me + 2 * trips - 1
      if (mod(i, 2) == 0) call MPI_Send(message, 1, MPI_REAL8, 1 - me, 0, MPI_COMM_WORLD)
      if (mod(i, 2) == 1) call MPI_Recv(message, 1, MPI_REAL8, 1 - me, 0, MPI_COMM_WORLD, status)
    end do
  end subroutine
end module

program latency
  use bindings
  use mpi_f08
  implicit none
  integer, parameter :: rounds = 301
  character(7), parameter :: names(3) = ['C      ', 'mpi    ', 'mpi_f08']
  real(8) :: times(rounds, 3), start
  integer :: me, ranks, round, binding
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  if (ranks /= 2) error stop 'this needs two ranks'
  do round = 1, rounds
    do binding = 1, 3
      start = MPI_Wtime()
      if (binding == 1) call through_c(me)
      if (binding == 2) call through_mpi(me)
      if (binding == 3) call through_f08(me)
      times(round, binding) = (MPI_Wtime() - start) * 1d9 / (2 * trips)
    end do
  end do
  if (me == 0) print '(a, f8.1, " ns")', (names(binding), median(times(:, binding)), binding = 1, 3)
  call MPI_Finalize()
contains
  real(8) function median(values)
    real(8), intent(in) :: values(:)
    integer :: i
    median = minval(values, [(2 * count(values <= values(i)) > size(values), i = 1, size(values))])
  end function
end program
