! Smooths a field that is split by columns along a chain of ranks. Each rank attaches an automatic
! array to a dynamic window, and its neighbours put their edges into it.
!
! In a dynamic window a displacement is the target's own address. With the argument `zero` this
! passes 0 instead, a common mistake, and mpixx stops the job and explains it.
program halo
  use mpi_f08
  implicit none
  character(8) :: argument
  integer :: rank, ranks
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call get_command_argument(1, argument)
  call smooth(rows=64, columns=16, steps=10)
  call MPI_Finalize()
contains
  subroutine smooth(rows, columns, steps)
    integer, intent(in) :: rows, columns, steps
    real(8), asynchronous :: field(rows, 0:columns + 1)
    integer(MPI_ADDRESS_KIND) :: mine(2), halos(2, 0:ranks - 1)
    type(MPI_Group) :: left, right
    type(MPI_Win) :: win
    real(8) :: total
    integer :: step

    call MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_attach(win, field, 8 * size(field, kind=MPI_ADDRESS_KIND))
    call MPI_Get_address(field(1, 0), mine(1))
    call MPI_Get_address(field(1, columns + 1), mine(2))
    call MPI_Allgather(mine, 2, MPI_AINT, halos, 2, MPI_AINT, MPI_COMM_WORLD)
    if (argument == 'zero') halos = 0
    left = group_of(rank - 1)
    right = group_of(rank + 1)

    field = rank
    do step = 1, steps
      ! At an end of the chain the halo mirrors the edge, so nothing flows out.
      field(:, 0) = field(:, 1)
      field(:, columns + 1) = field(:, columns)
      call shift(win, field(:, 1), rank - 1, halos(2, :), from=right, to=left)
      call shift(win, field(:, columns), rank + 1, halos(1, :), from=left, to=right)
      call MPI_F_sync_reg(field)
      field(:, 1:columns) = (field(:, :columns - 1) + field(:, 1:columns) + field(:, 2:)) / 3
    end do

    call MPI_Allreduce(sum(field(:, 1:columns)), total, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
    if (abs(total / (rows * columns) - ranks * (ranks - 1) / 2) > 1d-9) error stop 'the sum has changed'
    if (rank > 0 .and. field(1, 1) >= rank) error stop 'nothing came from the left'
    if (rank == 0) print '(a, f8.5)', 'the edge of rank 0 has risen to', field(1, columns)
    call MPI_Win_detach(win, field)
    call MPI_Win_free(win)
  end subroutine

  ! One epoch, in which every rank writes to its neighbour on the same side.
  subroutine shift(win, edge, neighbour, addresses, from, to)
    type(MPI_Win), intent(in) :: win
    real(8), intent(in), asynchronous :: edge(:)
    integer, intent(in) :: neighbour
    integer(MPI_ADDRESS_KIND), intent(in) :: addresses(0:)
    type(MPI_Group), intent(in) :: from, to
    call MPI_Win_post(from, 0, win)
    call MPI_Win_start(to, 0, win)
    if (to /= MPI_GROUP_EMPTY) then
      call MPI_Put(edge, size(edge), MPI_REAL8, neighbour, addresses(neighbour), size(edge), MPI_REAL8, win)
    end if
    call MPI_Win_complete(win)
    call MPI_Win_wait(win)
  end subroutine

  ! Empty beyond the ends of the chain.
  type(MPI_Group) function group_of(member) result(group)
    integer, intent(in) :: member
    type(MPI_Group) :: world
    group = MPI_GROUP_EMPTY
    if (member < 0 .or. member >= ranks) return
    call MPI_Comm_group(MPI_COMM_WORLD, world)
    call MPI_Group_incl(world, 1, [member], group)
    call MPI_Group_free(world)
  end function
end program
