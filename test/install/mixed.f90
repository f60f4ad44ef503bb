! Handles, attributes and statuses cross between `use mpi` and the C of mixed.c.
program mixed
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  interface
    integer(c_int) function read_in_c(comm, keyval, ignored) bind(C)
      import
      integer(c_int), value :: comm, keyval
      integer(c_int) :: ignored(*)
    end function
    integer(c_int) function wait_in_c(request, status) bind(C)
      import
      integer(c_int), value :: request
      integer(c_int) :: status(*)
    end function
  end interface
  integer :: comm, keyval, request, status(MPI_STATUS_SIZE), ierror
  integer, pointer :: number
  integer(MPI_ADDRESS_KIND) :: value
  type(c_ptr) :: memory
  logical :: flag
  call MPI_Init(ierror)
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, keyval, 0_MPI_ADDRESS_KIND, ierror)
  call MPI_Comm_set_attr(MPI_COMM_SELF, keyval, -42_MPI_ADDRESS_KIND, ierror)
  call MPI_Comm_dup(MPI_COMM_SELF, comm, ierror)
  if (read_in_c(comm, keyval, MPI_STATUS_IGNORE) /= 0) error stop 'C does not see the attribute'
  call MPI_Comm_get_attr(comm, keyval, value, flag, ierror)
  call c_f_pointer(transfer(value, memory), number)
  if (number /= 5) error stop 'Fortran does not see the address that C stored'

  if (MPI_Aint_add(disp=2_8, base=3_8) /= 5) error stop 'a function takes keywords'
  call MPI_Alloc_mem(4_MPI_ADDRESS_KIND, MPI_INFO_NULL, memory, ierror)
  call c_f_pointer(memory, number)
  call MPI_Irecv(number, 1, MPI_INTEGER, 0, MPI_ANY_TAG, comm, request, ierror)
  call MPI_Send(7, 1, MPI_INTEGER, 0, 3, comm, ierror)
  if (wait_in_c(request, status) /= 0) error stop 'C cannot complete the request'
  print '(i0, 1x, i0)', number, status(MPI_TAG)
  call MPI_Free_mem(number, ierror)
  call MPI_Finalize(ierror)
end program
