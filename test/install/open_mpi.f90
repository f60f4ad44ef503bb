! Built with Open MPI's mpi_f08, in which a predefined handle is another number than in C.
module seen
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer :: last_code = 0
contains
  subroutine add(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(invec, left, [len])
    call c_f_pointer(inoutvec, right, [len])
    if (datatype == MPI_INTEGER) right = left + right
  end subroutine

  subroutine note_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_SELF) last_code = code
  end subroutine

  subroutine copy_from_self(comm, keyval, state, old, new, flag, ierror)
    type(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(MPI_ADDRESS_KIND) :: state, old, new
    logical :: flag
    new = old + state
    flag = comm == MPI_COMM_SELF .and. keyval /= MPI_KEYVAL_INVALID
    ierror = MPI_SUCCESS
  end subroutine
end module

program open_mpi
  use seen
  implicit none
  integer :: me, numbers(2), keyval, code, bytes
  integer(MPI_ADDRESS_KIND) :: value
  logical :: flag
  type(MPI_Comm) :: comm
  type(MPI_Errhandler) :: handler
  type(MPI_Op) :: op
  type(MPI_Request) :: requests(3)
  type(MPI_Status) :: statuses(3)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)

  call MPI_Op_create(add, .true., op)
  numbers = [me, 10]
  call MPI_Allreduce(MPI_IN_PLACE, numbers, 2, MPI_INTEGER, op, MPI_COMM_WORLD)
  if (any(numbers /= [1, 20])) error stop 'an operation is given its datatype'

  call MPI_Comm_create_errhandler(note_error, handler)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler)
  call MPI_Send(me, 1, MPI_INTEGER, 5, 0, MPI_COMM_SELF, code)
  if (code /= MPI_ERR_RANK .or. last_code /= code) error stop 'a handler is given its communicator'

  call MPI_Comm_create_keyval(copy_from_self, MPI_COMM_NULL_DELETE_FN, keyval, 2_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(MPI_COMM_SELF, keyval, 5_MPI_ADDRESS_KIND)
  call MPI_Comm_dup(MPI_COMM_SELF, comm)
  call MPI_Comm_get_attr(comm, keyval, value, flag)
  if (.not. flag .or. value /= 7) error stop 'a copy callback is given its communicator'
  call MPI_Comm_free(comm)
  if (comm /= MPI_COMM_NULL) error stop 'a freed handle is null'

  call MPI_Irecv(numbers, 1, MPI_INTEGER, MPI_ANY_SOURCE, 4, MPI_COMM_WORLD, requests(1))
  requests(2) = MPI_REQUEST_NULL
  call MPI_Isend(me, 1, MPI_INTEGER, 1 - me, 4, MPI_COMM_WORLD, requests(3))
  call MPI_Waitall(3, requests, statuses)
  if (statuses(1)%MPI_SOURCE /= 1 - me .or. statuses(2)%MPI_TAG /= MPI_ANY_TAG) error stop 'statuses'
  if (any(requests%MPI_VAL /= MPI_REQUEST_NULL%MPI_VAL)) error stop 'completed requests are null'
  call MPI_Sendrecv_replace(me, 1, MPI_INTEGER, 0, 4, 0, 4, MPI_COMM_SELF, MPI_STATUS_IGNORE)
  if (MPI_STATUS_IGNORE%MPI_TAG == 4) error stop 'the sentinel is not written'

  call MPI_Sizeof([1.0d0, 2.0d0], bytes)
  if (bytes /= 8) error stop 'MPI_Sizeof'
  call MPI_Finalize()
end program
