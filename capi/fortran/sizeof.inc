
! Fortran 2003 has no dummy argument of any rank, so each rank has one.
      interface MPI_Sizeof
        subroutine MPI_Sizeof_rank0(x, size, ierror)
          class(*) x
          integer size, ierror
        end subroutine
        subroutine MPI_Sizeof_rank1(x, size, ierror)
          class(*) x(0)
          integer size, ierror
        end subroutine
        subroutine MPI_Sizeof_rank2(x, size, ierror)
          class(*) x(0, 0)
          integer size, ierror
        end subroutine
        subroutine MPI_Sizeof_rank3(x, size, ierror)
          class(*) x(0, 0, 0)
          integer size, ierror
        end subroutine
        subroutine MPI_Sizeof_rank4(x, size, ierror)
          class(*) x(0, 0, 0, 0)
          integer size, ierror
        end subroutine
        subroutine MPI_Sizeof_rank5(x, size, ierror)
          class(*) x(0, 0, 0, 0, 0)
          integer size, ierror
        end subroutine
        subroutine MPI_Sizeof_rank6(x, size, ierror)
          class(*) x(0, 0, 0, 0, 0, 0)
          integer size, ierror
        end subroutine
        subroutine MPI_Sizeof_rank7(x, size, ierror)
          class(*) x(0, 0, 0, 0, 0, 0, 0)
          integer size, ierror
        end subroutine
      end interface
