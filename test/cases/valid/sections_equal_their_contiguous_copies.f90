! ranks: 1
! Seeded sections of any shape and direction, with any count and with datatypes that have gaps of
! their own, send and receive what a contiguous copy of the section would.
program sections_equal_their_contiguous_copies
  use mpi_f08
  implicit none
  type particle
    real(8) :: position
    integer :: id
  end type
  integer, asynchronous :: source(7, 6, 5), field(7, 6, 5), got(210)
  integer :: expected(7, 6, 5), wanted(210), low(3), high(3), step(3), seed, trial, count, i
  integer(MPI_ADDRESS_KIND) :: lb, extent
  integer, allocatable :: image(:)
  type(MPI_Datatype) :: types(5), type
  type(MPI_Request) :: requests(2)
  type(MPI_Status) :: statuses(2)
  call MPI_Init()
  seed = 12345
  source = reshape([(i, i = 1, size(source))], shape(source))
  types(1) = MPI_INTEGER
  types(2) = MPI_BYTE
  call MPI_Type_contiguous(3, MPI_INTEGER, types(3))
  call MPI_Type_vector(2, 2, 3, MPI_INTEGER, types(4))
  call MPI_Type_create_hindexed(2, [3, 2], [6_8, 1_8], MPI_BYTE, types(5))
  do i = 3, 5
    call MPI_Type_commit(types(i))
  end do

  do trial = 1, 3000
    do i = 1, 3
      low(i) = draw(size(source, i))
      high(i) = draw(size(source, i))
      step(i) = sign(draw(3), high(i) - low(i))
      if (draw(3) == 1) then
        low(i) = 1
        high(i) = size(source, i)
        step(i) = 1
      end if
    end do
    type = types(draw(5))
    call MPI_Type_get_extent(type, lb, extent)
    field = -1
    expected = -1
    call exchange(source(low(1):high(1):step(1), low(2):high(2):step(2), low(3):high(3):step(3)), &
                  field(low(1):high(1):step(1), low(2):high(2):step(2), low(3):high(3):step(3)), &
                  expected(low(1):high(1):step(1), low(2):high(2):step(2), low(3):high(3):step(3)))
    call check(all(field == expected), 'what a section receives')
  end do
  deallocate(image)
  call components_and_strings()
  call MPI_Finalize()
contains
  integer function draw(most)
    integer, intent(in) :: most
    seed = int(mod(48271_8 * seed, 2147483647_8))
    draw = 1 + mod(seed, most)
  end function

  subroutine exchange(from, to, model)
    integer, asynchronous :: from(:, :, :), to(:, :, :)
    integer :: model(:, :, :), received
    image = reshape(from, [size(from)])
    count = draw(int((4 * size(from) - lb) / extent) + 1) - 1
    got = 0
    wanted = 0
    call MPI_Sendrecv(image, count, type, 0, 0, wanted, 840, MPI_BYTE, 0, 0, MPI_COMM_SELF, statuses(1))
    call MPI_Issend(from, count, type, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Irecv(got, 840, MPI_BYTE, 0, 0, MPI_COMM_SELF, requests(2))
    call MPI_Waitall(2, requests, statuses)
    call check(all(got == wanted), 'what a section sends')

    call MPI_Get_count(statuses(2), MPI_BYTE, received)
    image = -1
    call MPI_Sendrecv(got, received, MPI_BYTE, 0, 0, image, count, type, 0, 0, MPI_COMM_SELF, statuses(1))
    model = reshape(image, shape(model))
    call MPI_Irecv(to, int(count, MPI_COUNT_KIND), type, 0, 0, MPI_COMM_SELF, requests(1))
    call MPI_Send(got, received, MPI_BYTE, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(requests(1), statuses(1))
    call MPI_Get_count(statuses(1), type, received)
    call check(received == count, 'the count in the status')
  end subroutine

  subroutine components_and_strings()
    type(particle), target :: all_of(6), copies(3)
    integer, pointer :: ids(:)
    character(3) :: words(4) = ['one', 'two', 'six', 'ten']
    character(6) :: joined
    integer, allocatable :: square(:, :)
    square = reshape(source, [2, 2])
    call MPI_Sendrecv(transpose(square), 4, MPI_INTEGER, 0, 0, got, 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, statuses(1))
    call check(all(got(:4) == [1, 3, 2, 4]), 'dimensions in another order')
    all_of = [(particle(i / 2d0, i), i = 1, 6)]
    ids => all_of%id
    call MPI_Sendrecv(ids, 6, MPI_INTEGER, 0, 0, got, 6, MPI_INTEGER, 0, 0, MPI_COMM_SELF, statuses(1))
    call check(all(got(:6) == [1, 2, 3, 4, 5, 6]), 'a pointer to components')
    call MPI_Type_create_struct(2, [1, 1], [0_8, 8_8], [MPI_REAL8, MPI_INTEGER], type)
    call MPI_Type_commit(type)
    call MPI_Sendrecv(all_of(6:1:-2), 3, type, 0, 0, copies, 3, type, 0, 0, MPI_COMM_SELF, statuses(1))
    call check(all(copies%id == [6, 4, 2] .and. nint(2 * copies%position) == [6, 4, 2]), 'padded structures')
    call MPI_Sendrecv(words(::2), 6, MPI_CHARACTER, 0, 0, joined, 6, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, statuses(1))
    call check(joined == 'onesix', 'strings')
  end subroutine

  include 'check.inc'
end program
