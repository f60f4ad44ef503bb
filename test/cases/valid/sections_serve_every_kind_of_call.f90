! ranks: 3
! Array sections are valid buffers of collectives, of nonblocking and persistent reductions, of
! one-sided accesses, of partitioned sends and of files.
program sections_serve_every_kind_of_call
  use mpi_f08
  implicit none
  integer, asynchronous :: mine(2, 6), all_of(4, 6), other(2, 6)
  integer :: me, i, round, code, position, bytes(2, 8)
  type(MPI_Request) :: request, requests(2)
  type(MPI_Win) :: win
  type(MPI_File) :: file
  type(MPI_Comm), parameter :: world = MPI_COMM_WORLD
  type(MPI_Datatype) :: mixed
  integer(MPI_ADDRESS_KIND) :: place
  integer(1) :: external(32)
  logical :: done
  call MPI_Init()
  call MPI_Comm_rank(world, me)
  mine(1, :) = [(10 * me + i, i = 1, 6)]
  mine(2, :) = -7

  all_of = 0
  call MPI_Iallgather(mine(1, :), 2, MPI_INTEGER, all_of(2, :), 2, MPI_INTEGER, world, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(all(all_of(2, :) == [1, 2, 11, 12, 21, 22]) .and. sum(all_of) == 69, 'blocks that are alike')

  all_of = 0
  call MPI_Iallgather(mine(1, :), 3, MPI_INTEGER, all_of(1:3:2, :), 3, MPI_INTEGER, world, request)
  all_of(3, 6) = 99
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(all(pack(all_of(1:3:2, :), .true.) == [1, 2, 3, 11, 12, 13, 21, 22, 23, 0, 0, 99]), &
             'blocks that are not alike, beside an element that the program changed')

  all_of = 0
  call MPI_Gatherv(mine(1, :), me + 1, MPI_INTEGER, all_of(4, 6:1:-1), [1, 2, 3], [0, 1, 3], MPI_INTEGER, 0, world)
  if (me == 0) call check(all(all_of(4, :) == [23, 22, 21, 12, 11, 1]), 'varying blocks, backwards')
  call MPI_Alltoallw(mine(1, :), [1, 1, 1], [0, 4, 8], [(MPI_INTEGER, i = 1, 3)], &
                     all_of(1, :), [1, 1, 1], [8, 4, 0], [(MPI_INTEGER, i = 1, 3)], world)
  call check(all(all_of(1, :3) == [21, 11, 1] + me), 'typed blocks')

  all_of = 0
  call MPI_Allreduce_init(mine(1, :), all_of(3, :), 6, MPI_INTEGER, MPI_SUM, world, MPI_INFO_NULL, request)
  do round = 1, 3
    mine(1, :) = [(round * i, i = 1, 6)]
    call MPI_Start(request)
    done = .false.
    do while (.not. done)
      call MPI_Test(request, done, MPI_STATUS_IGNORE)
    end do
    call check(all(all_of(3, :) == 3 * mine(1, :)) .and. sum(all_of) == 63 * round, 'a persistent reduction')
  end do
  call MPI_Request_free(request)
  mine(1, :) = me + 1
  call MPI_Iscan(MPI_IN_PLACE, mine(1, :), 6, MPI_INTEGER, MPI_SUM, world, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(all(mine(1, :) == (me + 1) * (me + 2) / 2 .and. mine(2, :) == -7), 'a scan in place')
  mine(1, :) = [(i, i = 1, 6)]
  call MPI_Reduce_scatter_block(mine(1, :), other(2, :), 2, MPI_INTEGER, MPI_SUM, world)
  call check(all(other(2, :2) == 3 * (2 * me + [1, 2])), 'reduce and scatter')
  other(1, :) = mine(1, :)
  call MPI_Reduce_scatter(MPI_IN_PLACE, other(1, :), [1, 2, 3], MPI_INTEGER, MPI_SUM, world)
  call check(other(1, 1) == 3 + 3 * me * (me + 1) / 2, 'reduce and scatter in place')

  all_of = 0
  if (me == 0) call MPI_Irecv(all_of(1, 6), 1, MPI_INTEGER, 1, 0, world, request)
  if (me == 0) call MPI_Ireduce(mine(1, :), all_of(1, :), 2, MPI_INTEGER, MPI_SUM, 0, world, requests(1))
  if (me == 1) call MPI_Ssend(42, 1, MPI_INTEGER, 0, 0, world)
  if (me /= 0) call MPI_Ireduce(mine(1, :), all_of(1, :2), 2, MPI_INTEGER, MPI_SUM, 0, world, requests(1))
  if (me == 0) call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  if (me == 0) call check(all(all_of(1, :) == [3, 6, 0, 0, 0, 42]), 'a receive into the rest of a staged section')

  all_of = 0
  call MPI_Win_create(all_of, 96_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, win)
  call MPI_Win_fence(0, win)
  call MPI_Accumulate(mine(1, :), 4, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, MPI_SUM, win)
  call MPI_Win_fence(0, win)
  call MPI_Get(other(1, :), 4, MPI_INTEGER, 0, 0_MPI_ADDRESS_KIND, 4, MPI_INTEGER, win)
  call MPI_Win_fence(0, win)
  call check(all(other(1, :4) == [3, 6, 9, 12]), 'accumulate and get')
  call MPI_Accumulate(mine(1, 6:1:-1), 2, MPI_2INTEGER, 0, 0_MPI_ADDRESS_KIND, 2, MPI_2INTEGER, MPI_MAXLOC, win)
  call MPI_Win_fence(0, win)
  if (me == 0) call check(all(all_of(:, 1) == [6, 5, 9, 12]), 'pairs that a gap parts')
  call MPI_Win_free(win)

  other = 0
  call MPI_Psend_init(mine(1, :), 3, 2_MPI_COUNT_KIND, MPI_INTEGER, mod(me + 1, 3), 0, world, MPI_INFO_NULL, requests(1))
  call MPI_Precv_init(other(2, :), 2, 3_MPI_COUNT_KIND, MPI_INTEGER, mod(me + 2, 3), 0, world, MPI_INFO_NULL, requests(2))
  call MPI_Startall(2, requests)
  mine(1, :) = [(-i, i = 1, 6)]
  call MPI_Pready_range(0, 2, requests(1))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  call check(all(other(2, :) == mine(1, :) .and. other(1, :) == 0), 'partitions')
  call MPI_Request_free(requests(1))
  call MPI_Request_free(requests(2))

  position = 0
  call MPI_Pack(mine(1, :), 6, MPI_INTEGER, bytes(1, :), 32, position, world)
  call check(position == 24 .and. all(bytes(1, :6) == mine(1, :)), 'packing')
  call MPI_Type_create_struct(2, [1, 1], [0_8, 4_8], [MPI_INTEGER, MPI_REAL], mixed)
  call MPI_Type_commit(mixed)
  place = 0
  call MPI_Pack_external('external32', mine(1, :), 2, mixed, external, 32_MPI_ADDRESS_KIND, place)
  call MPI_Pack_external('external32', [-1, -2, -3, -4], 2, mixed, external, 32_MPI_ADDRESS_KIND, place)
  call check(all(external(:16) == external(17:)) .and. external(8) == -2, 'members that a gap parts')

  call MPI_File_open(world, 'sections.data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
  call MPI_File_set_view(file, 24_MPI_OFFSET_KIND * me, MPI_INTEGER, MPI_INTEGER, 'external32', MPI_INFO_NULL)
  call MPI_File_write_all(file, mine(1, :), 6, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_iread_at(file, 0_MPI_OFFSET_KIND, other(1, 6:1:-1), 6, MPI_INTEGER, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(all(other(1, :) == mine(1, 6:1:-1)), 'a file in external32')
  call MPI_File_close(file)

  call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN)
  call MPI_Send(mine(1, :), 7, MPI_INTEGER, 0, 0, world, code)
  call check(class_of(code) == MPI_ERR_COUNT, 'a count beyond the section is refused')
  call MPI_Allgather(mine, 3, MPI_INTEGER, all_of(1, :), 3, MPI_INTEGER, world, code)
  call check(class_of(code) == MPI_ERR_COUNT, 'blocks beyond the section are refused')
  call MPI_Allgatherv(mine, 1, MPI_INTEGER, all_of(1, :), [1, 1, 1], [0, 1, 6], MPI_INTEGER, world, code)
  call check(class_of(code) == MPI_ERR_COUNT, 'varying blocks beyond the section are refused')
  call MPI_Send(mine(1, :), 6, MPI_DATATYPE_NULL, 0, 0, world, code)
  call check(class_of(code) == MPI_ERR_TYPE, 'a section with no datatype is refused')
  call MPI_Win_create(mine(1, :), 24_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, world, win, code)
  call check(class_of(code) == MPI_ERR_BUFFER, 'a window with gaps is refused')
  call MPI_Finalize()
contains
  integer function class_of(code)
    integer, intent(in) :: code
    call MPI_Error_class(code, class_of)
  end function

  include 'check.inc'
end program
