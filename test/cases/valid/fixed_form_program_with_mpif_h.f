! ranks: 2
! A program as they were written for MPI-1: sentinels in common blocks,
! integer attributes and addresses, and a profiler's own MPI_BARRIER.
      program fixed
      implicit none
      include 'mpif.h'
      integer ierr, me, key, comm, value, type, first, second, i, n
      integer requests(100), slots(100), list(100), calls
      integer statuses(MPI_STATUS_SIZE, 100), small(2), space(300)
      integer(MPI_ADDRESS_KIND) address(1)
      double precision pair(4), got(2)
      character*(MPI_MAX_LIBRARY_VERSION_STRING) version
      logical flag
      common /counts/ calls
      calls = 0
      call MPI_INIT(ierr)
      call MPI_COMM_RANK(MPI_COMM_WORLD, me, ierr)
      call MPI_BARRIER(MPI_COMM_WORLD, ierr)
      call MPI_PCONTROL(1)
      call check(calls .eq. 1 .and. MPI_WTIME() .gt. 0, 'profiling')
      call MPI_GET_LIBRARY_VERSION(version, n, ierr)
      call check(version(1:5) .eq. 'mpixx', 'the version')
      call check(len_trim(version) .eq. n, 'padding')

      call MPI_KEYVAL_CREATE(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0,
     &    ierr)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, -17, ierr)
      call MPI_COMM_DUP(MPI_COMM_WORLD, comm, ierr)
      small = 1
      call MPI_ATTR_GET(comm, key, small(1), flag, ierr)
      call check(flag .and. all(small .eq. [-17, 1]), 'an attribute')
      call MPI_COMM_GET_ATTR(comm, key, address(1), flag, ierr)
      call check(address(1) .eq. -17, 'an attribute keeps its sign')

      pair = [1, 2, 3, 4] + me
      call MPI_ALLREDUCE(MPI_IN_PLACE, pair, 4, MPI_DOUBLE_PRECISION,
     &    MPI_MAX, comm, ierr)
      call MPI_ADDRESS(pair(1), first, ierr)
      call MPI_ADDRESS(pair(3), second, ierr)
      call MPI_TYPE_STRUCT(2, [1, 1], [0, second - first],
     &    [MPI_REAL8, MPI_REAL8], type, ierr)
      call MPI_TYPE_EXTENT(type, small(1), ierr)
      call check(all(small .eq. [24, 1]), 'an integer extent')
      call MPI_GET_ADDRESS(pair(2), address(1), ierr)
      call MPI_TYPE_CREATE_STRUCT(1, [1], address, [type], value, ierr)
      call MPI_TYPE_COMMIT(value, ierr)
      call MPI_SENDRECV(MPI_BOTTOM, 1, value, me, 0, got, 2, MPI_REAL8,
     &    me, 0, comm, MPI_STATUS_IGNORE, ierr)
      call check(all(nint(got) .eq. [3, 5]), 'MPI_BOTTOM')
      call check(all(MPI_STATUS_IGNORE .eq. 0), 'an ignored status')

      do i = 1, 100
        call MPI_IRECV(slots(i), 1, MPI_INTEGER, me, i, comm,
     &      requests(i), ierr)
      end do
      call MPI_BUFFER_ATTACH(space, 1200, ierr)
      call MPI_BSEND(5, 1, MPI_INTEGER, me, 100, comm, ierr)
      call MPI_BUFFER_DETACH(small(1), n, ierr)
      call check(n .eq. 1200 .and. small(2) .eq. 1, 'detaching')
      call MPI_WAITSOME(100, requests, n, list, statuses, ierr)
      call check(n .eq. 1 .and. list(1) .eq. 100, 'an index')
      call check(statuses(MPI_TAG, 1) .eq. 100, 'a status')
      do i = 1, 99
        call MPI_SEND(i, 1, MPI_INTEGER, me, i, comm, ierr)
      end do
      call MPI_WAITALL(100, requests, MPI_STATUSES_IGNORE, ierr)
      call MPI_F_SYNC_REG(slots)
      call check(all(requests .eq. MPI_REQUEST_NULL), 'many requests')
      call check(sum(slots) .eq. 4955, 'many messages')
      call MPI_FINALIZE(ierr)
      end

      subroutine MPI_BARRIER(comm, ierr)
      integer comm, ierr, calls
      common /counts/ calls
      calls = calls + 1
      call PMPI_BARRIER(comm, ierr)
      end

      subroutine check(ok, what)
      logical ok
      character*(*) what
      if (.not. ok) print *, 'wrong: ', what
      if (.not. ok) stop 1
      end
