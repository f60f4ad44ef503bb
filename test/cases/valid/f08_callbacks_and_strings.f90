! ranks: 2
! The parts of mpi_f08 that differ from C: callbacks, attributes, strings, logicals and keywords.
module callbacks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer :: last_code = 0, deleted = 0, freed = 0
  type(MPI_Comm) :: last_comm
contains
  subroutine join_digits(invec, inoutvec, len, datatype)
    type(c_ptr), value :: invec, inoutvec
    integer(MPI_COUNT_KIND) :: len
    type(MPI_Datatype) :: datatype
    integer, pointer :: left(:), right(:)
    call c_f_pointer(invec, left, [len])
    call c_f_pointer(inoutvec, right, [len])
    if (datatype == MPI_INTEGER) right = 10 * left + right
  end subroutine

  subroutine note_error(comm, code)
    type(MPI_Comm) :: comm
    integer :: code
    last_comm = comm
    last_code = code
  end subroutine

  subroutine add_state(comm, keyval, state, old, new, flag, ierror)
    type(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(MPI_ADDRESS_KIND) :: state, old, new
    logical :: flag
    new = old + state
    flag = comm == MPI_COMM_WORLD .and. keyval /= MPI_KEYVAL_INVALID
    ierror = MPI_SUCCESS
  end subroutine

  subroutine count_deleted(comm, keyval, value, state, ierror)
    type(MPI_Comm) :: comm
    integer :: keyval, ierror
    integer(MPI_ADDRESS_KIND) :: value, state
    if (value == 2_8**40 + state) deleted = deleted + 1
    ierror = MPI_SUCCESS
  end subroutine

  subroutine query(state, status, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    type(MPI_Status) :: status
    integer :: ierror
    status%MPI_TAG = int(state)
    call MPI_Status_set_elements(status, MPI_INTEGER, 3, ierror)
  end subroutine

  subroutine release(state, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    integer :: ierror
    freed = freed + int(state)
    state = 0
    ierror = MPI_SUCCESS
  end subroutine

  subroutine cancel(state, complete, ierror)
    integer(MPI_ADDRESS_KIND) :: state
    logical :: complete
    integer :: ierror
    if (.not. complete) freed = 100
    ierror = MPI_SUCCESS
  end subroutine

  subroutine negate_into_file(userbuf, datatype, count, filebuf, position, state, ierror)
    type(c_ptr), value :: userbuf, filebuf
    type(MPI_Datatype) :: datatype
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(MPI_ADDRESS_KIND) :: state
    integer, pointer :: from(:), to(:)
    call c_f_pointer(userbuf, from, [count])
    call c_f_pointer(filebuf, to, [count])
    to = -from
    ierror = merge(MPI_SUCCESS, MPI_ERR_OTHER, datatype == MPI_INTEGER .and. position == 0)
  end subroutine

  subroutine extent_in_file(datatype, extent, state, ierror)
    type(MPI_Datatype) :: datatype
    integer(MPI_ADDRESS_KIND) :: extent, state
    integer :: ierror
    extent = state
    ierror = MPI_SUCCESS
  end subroutine
end module

program f08_callbacks_and_strings
  use callbacks
  implicit none
  integer :: me, number, keyval, code, length, dims(2), coords(2), old_status(MPI_STATUS_SIZE)
  integer, target :: space(200)
  integer, pointer :: shared(:)
  integer(MPI_ADDRESS_KIND) :: value
  integer(MPI_ADDRESS_KIND), volatile :: extra_state
  integer(MPI_COUNT_KIND) :: size
  character(MPI_MAX_OBJECT_NAME) :: name
  character(8) :: short
  logical :: flag, periods(2)
  type(MPI_Comm) :: comm
  type(MPI_Datatype) :: type
  type(MPI_Errhandler) :: handler
  type(MPI_File) :: file
  type(MPI_Info) :: info
  type(MPI_Op) :: op
  type(MPI_Request) :: request
  type(MPI_Status) :: status, copy
  type(MPI_Win) :: win
  type(c_ptr) :: address
  call MPI_Init_thread(MPI_THREAD_FUNNELED, number)
  call check(number == MPI_THREAD_FUNNELED .and. MPI_ASYNC_PROTECTS_NONBLOCKING, 'the thread level')
  call PMPI_Comm_rank(rank=me, comm=MPI_COMM_WORLD, ierror=code)
  call check(code == MPI_SUCCESS .and. MPI_Wtick() > 0 .and. MPI_Aint_diff(9_8, 4_8) == 5, 'functions')

  call MPI_Op_create_c(join_digits, .false., op)
  number = me + 1
  call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_INTEGER, op, MPI_COMM_WORLD)
  call MPI_Op_free(op)
  call check(number == 12 .and. op == MPI_OP_NULL, 'an operation')

  call MPI_Comm_create_keyval(add_state, count_deleted, keyval, 5_MPI_ADDRESS_KIND)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, keyval, 2_8**40)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  call MPI_Comm_get_attr(comm, keyval, value, flag)
  call check(flag .and. value == 2_8**40 + 5, 'a copied attribute')
  call MPI_Comm_get_attr(comm, MPI_TAG_UB, value, flag)
  call check(flag .and. value == huge(0), 'a predefined attribute')

  call MPI_Comm_create_errhandler(note_error, handler)
  call MPI_Comm_set_errhandler(comm, handler)
  call MPI_Bcast(number, 1, MPI_INTEGER, 5, comm, code)
  call MPI_Error_class(code, number)
  call check(number == MPI_ERR_ROOT .and. last_code == code .and. last_comm == comm, 'an error handler')

  call MPI_Comm_set_name(comm, ' inner  ')
  name = repeat('x', len(name))
  call MPI_Comm_get_name(comm, name, length)
  call check(name == ' inner' .and. length == 6, 'a name keeps its leading blanks')
  call MPI_Comm_free(comm)
  call check(deleted == 1, 'a deleted attribute')

  call MPI_Info_create(info)
  call MPI_Info_set(info, '  key ', '  a long value ')
  length = 3
  call MPI_Info_get_string(info, 'key', length, short, flag)
  call check(flag .and. length == 12 .and. short == 'a l', 'a value is cut to the length asked for')
  call MPI_Info_get_string(info, 'key', length, short, flag)
  call check(short == 'a long v', 'a value is cut to its variable')
  call MPI_Info_get_string(info, 'other', length, short, flag)
  call check(.not. flag .and. length == 12 .and. short == 'a long v', 'a missing key changes nothing')

  call MPI_Cart_create(MPI_COMM_WORLD, 2, [2, 1], [.false., .true.], .true., comm)
  call MPI_Cart_get(comm, 2, dims, periods, coords)
  call check(all(periods .eqv. [.false., .true.]) .and. coords(1) == me, 'arrays of logicals')
  call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [1 - me], MPI_UNWEIGHTED, 1, [1 - me], MPI_UNWEIGHTED, &
                                      MPI_INFO_NULL, .false., comm)
  call MPI_Dist_graph_neighbors_count(comm, dims(1), dims(2), flag)
  call MPI_Neighbor_alltoallw(me, [1], [0_8], [MPI_INTEGER], number, [1], [0_8], [MPI_INTEGER], comm)
  call check(.not. flag .and. number == 1 - me, 'an unweighted graph')

  extra_state = 7
  call MPI_Grequest_start(query, release, cancel, extra_state, request)
  call MPI_Cancel(request)
  call MPI_Grequest_complete(request)
  call MPI_Wait(request, status)
  call MPI_Status_f082f(status, old_status)
  call MPI_Status_f2f08(old_status, copy)
  call MPI_Get_count(copy, MPI_INTEGER, size)
  call check(freed == 107 .and. old_status(MPI_TAG) == 7 .and. size == 3, 'a generalised request')
  call check(extra_state == 0, 'what its callback wrote')

  call MPI_Type_contiguous(2_MPI_COUNT_KIND**33, MPI_REAL8, type)
  call MPI_Type_size(type, size)
  call MPI_Type_size(type, number)
  call check(size == 2_8**36 .and. number == MPI_UNDEFINED, 'large counts')
  call MPI_Sizeof([(1d0, 0d0)], number)
  call MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, number, type)
  call check(type == MPI_COMPLEX16, 'sized types')

  call MPI_Buffer_attach(space, 800)
  call MPI_Buffer_detach(address, number)
  call check(c_associated(address, c_loc(space)) .and. number == 800, 'a detached buffer')
  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
  call MPI_Bsend(space, 200, MPI_INTEGER, me, 0, MPI_COMM_WORLD)
  call MPI_Recv(space, 200, MPI_INTEGER, me, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call MPI_Buffer_detach(address, number)
  call check(c_associated(address, c_loc(MPI_BUFFER_AUTOMATIC)), 'an automatic buffer')

  call MPI_Win_allocate(16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, address, win)
  call c_f_pointer(address, shared, [4])
  call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag)
  call check(value == loc(shared), 'the base of a window')
  call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag)
  call check(value == 16, 'the size of a window')
  call MPI_Win_free(win)

  call MPI_Register_datarep('negated', MPI_CONVERSION_FN_NULL, negate_into_file, extent_in_file, 4_8)
  call MPI_File_open(MPI_COMM_WORLD, 'negated.data ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, info, file)
  call MPI_File_set_view(file, 8_MPI_OFFSET_KIND * me, MPI_INTEGER, MPI_INTEGER, 'negated', MPI_INFO_NULL)
  call MPI_File_write(file, [3, 4], 2, MPI_INTEGER, status, code)
  call MPI_File_read_at(file, 0_MPI_OFFSET_KIND, dims, 2, MPI_INTEGER, status, number)
  call check(code == 0 .and. number == 0 .and. all(dims == [-3, -4]), 'a data representation')
  call MPI_File_close(file)
  call check(file == MPI_FILE_NULL, 'a closed file')
  call MPI_Finalize()
contains
  include 'check.inc'
end program
