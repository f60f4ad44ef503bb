! ranks: 2
! Valid: a component of an array of records, a substring of an array of strings, and a pointer to a
! component are buffers for blocking calls, and here for nonblocking sends. A nonblocking receive
! reaches a component by a datatype.
program parts_of_elements_are_buffers
  use mpi_f08
  implicit none
  type particle
    real(8) :: mass
    integer :: id
  end type
  type(particle), target, asynchronous :: cloud(50), other(50)
  real(8), asynchronous :: sums(50)
  integer, pointer :: pointed(:)
  character(6) :: names(3)
  type(MPI_Datatype) :: id_type
  type(MPI_Request) :: request, requests(3)
  integer :: i, rank, ids(50)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  ids = [(7 * i, i = 1, 50)]

  cloud = particle(1d0, 0)
  call MPI_Sendrecv(ids, 50, MPI_INTEGER, 1 - rank, 0, cloud%id, 50, MPI_INTEGER, 1 - rank, 0, &
                    MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call check(all(cloud%id == ids .and. cloud%mass == 1), 'a component')

  pointed => cloud%id
  call MPI_Allreduce(MPI_IN_PLACE, pointed, 50, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  call check(all(cloud%id == 2 * ids .and. cloud%mass == 1), 'a pointer')

  names = merge('abcdef', '......', rank == 0)
  call MPI_Bcast(names(:)(2:3), 6, MPI_CHARACTER, 0, MPI_COMM_WORLD)
  call check(all(names == merge('abcdef', '.bc...', rank == 0)), 'substrings')

  call MPI_Type_create_resized(MPI_INTEGER, 0_MPI_ADDRESS_KIND, &
                               int(storage_size(cloud) / 8, MPI_ADDRESS_KIND), id_type)
  call MPI_Type_commit(id_type)
  call MPI_Irecv(cloud(1)%id, 50, id_type, 0, 0, MPI_COMM_SELF, request)
  call MPI_Send(ids, 50, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(all(cloud%id == ids .and. cloud%mass == 1), 'a datatype')
  call MPI_Type_free(id_type)

  ! The second send would get the memory of the first one's temporary copy.
  cloud = [(particle(-i, i), i = 1, 50)]
  other = particle(0, 0)
  call MPI_Issend(cloud%id, 50, MPI_INTEGER, 1 - rank, 1, MPI_COMM_WORLD, requests(1))
  call MPI_Issend(other%id, 50, MPI_INTEGER, 1 - rank, 2, MPI_COMM_WORLD, requests(2))
  call MPI_Iallreduce(cloud%mass, sums, 50, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD, requests(3))
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Recv(ids, 50, MPI_INTEGER, 1 - rank, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call check(all(ids == cloud%id), 'a nonblocking send')
  call MPI_Recv(ids, 50, MPI_INTEGER, 1 - rank, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Waitall(3, requests, MPI_STATUSES_IGNORE)
  call check(all(ids == 0 .and. sums == 2 * cloud%mass), 'a nonblocking reduction')
  call MPI_Finalize()
contains
  include 'check.inc'
end program
