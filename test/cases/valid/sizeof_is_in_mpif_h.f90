! ranks: 1
! Valid, though deprecated: MPI_SIZEOF is there with mpif.h, for any numeric scalar or array.
! This file is both fixed and free form.
      program sizeof_is_in_mpif_h
      implicit none
      include 'mpif.h'
      integer :: bytes, ierror
      integer(8) :: wide(3)
      integer(2) :: empty(0), many(2, 2, 2, 2, 2, 2, 2)
      real, allocatable :: unallocated(:, :, :)
      complex(8) :: waves(2, 2)
      call MPI_Init(ierror)
      call MPI_Sizeof(wide, bytes, ierror)
      call expect(8)
      call MPI_Sizeof(1_1, bytes, ierror)
      call expect(1)
      call MPI_Sizeof(empty, bytes, ierror)
      call expect(2)
      call MPI_Sizeof(many, bytes, ierror)
      call expect(2)
      call MPI_Sizeof(many(:, 1, ::2, :, 1, :, :), bytes, ierror)
      call expect(2)
      call MPI_Sizeof(x=unallocated, size=bytes, ierror=ierror)
      call expect(kind(1.0))
      call of_assumed_size(waves)
      call MPI_Finalize(ierror)
      contains
      subroutine of_assumed_size(values)
      complex(8) :: values(2, *)
      call MPI_Sizeof(values, bytes, ierror)
      call expect(16)
      end subroutine

      subroutine expect(wanted)
      integer :: wanted
      if (bytes /= wanted .or. ierror /= MPI_SUCCESS) stop 1
      bytes = -1
      ierror = -1
      end subroutine
      end program
