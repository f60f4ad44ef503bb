! Programs for MPIXX_CHECK, of which the first argument names one.
program checked
  use mpi_f08
  implicit none
  integer :: rank, run
  integer, asynchronous :: mine(10), total(10)
  type(MPI_Request) :: requests(2)
  character(16) :: scene

  call get_command_argument(1, scene)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  mine = 1
  select case (scene)
  case ('staged')
    call MPI_Iallreduce(mine(1:10:2), total(1:10:2), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    call MPI_Allreduce_init(mine(1:10:2), total(1:10:2), 5, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, &
                            MPI_INFO_NULL, requests(1))
    do run = 1, 3
      mine = run
      call MPI_Start(requests(1))
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
      if (any(total(1:10:2) /= 2 * run)) error stop 'wrong sum'
    end do
    call MPI_Request_free(requests(1))
  case ('overlap')
    call MPI_Irecv(total, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(1))
    call MPI_Irecv(total, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, requests(2))
  case ('roots')
    call MPI_Bcast(mine, 1, MPI_INTEGER, rank, MPI_COMM_WORLD)
  case default
    error stop 'no such scene'
  end select
  call MPI_Finalize()
end program
