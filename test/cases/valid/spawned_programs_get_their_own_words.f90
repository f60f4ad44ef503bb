! ranks: 2
! Each program's arguments are a row of an array and end at a blank string, and only the root's count.
program spawned_programs_get_their_own_words
  use mpi_f08
  implicit none
  character(1000) :: self
  character(8) :: words(2, 3), got(2, 0:1)
  character(MPI_MAX_PORT_NAME) :: port, found
  type(MPI_Comm) :: parents, children
  integer :: me, codes(2)
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call MPI_Comm_get_parent(parents)
  if (parents /= MPI_COMM_NULL) then
    call get_command_argument(1, words(1, 1))
    call get_command_argument(2, words(2, 1))
    call MPI_Gather(words, 16, MPI_CHARACTER, got, 0, MPI_CHARACTER, 0, parents)
    call MPI_Comm_disconnect(parents)
  else
    call get_command_argument(0, self)
    words(1, :) = [' one', 'a b ', '    ']
    words(2, :) = ['two ', '    ', 'not ']
    codes = -1
    call MPI_Comm_spawn_multiple(merge(2, huge(0), me == 0), [self, self], words, [1, 1], &
                                 [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, children, codes)
    call hear_children()
    call check(all(codes == MPI_SUCCESS), 'the codes')
    if (me == 0) call check(all(pack(got, .true.) == ['one', 'a b', 'two', '   ']), 'the words')

    MPI_ERRCODES_IGNORE = 5
    call MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE)
    call hear_children()
    if (me == 0) call check(all(got(:, 0) == '') .and. MPI_ERRCODES_IGNORE(1) == 5, 'the sentinels')

    if (me == 0) then
      call MPI_Open_port(MPI_INFO_NULL, port)
      write (self, '(a, i0)') 'words ', getpid()
      call MPI_Publish_name(self, MPI_INFO_NULL, port)
      call MPI_Lookup_name(trim(self), MPI_INFO_NULL, found)
      call check(found == port .and. port /= '', 'a port')
      call MPI_Unpublish_name(self, MPI_INFO_NULL, port)
      call MPI_Close_port(found)
    end if
  end if
  call MPI_Finalize()
contains
  subroutine hear_children()
    call MPI_Gather(me, 0, MPI_CHARACTER, got, 16, MPI_CHARACTER, merge(MPI_ROOT, MPI_PROC_NULL, me == 0), children)
    call MPI_Comm_disconnect(children)
  end subroutine

  include 'check.inc'
end program
