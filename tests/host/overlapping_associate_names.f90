! flags: -mp
! levels: -O0 -O3
! expect: pass
! An assignment reads all of its right side first, even where associate names hide the overlap.
module shapes
  type point
    integer :: x, y
  end type
  type holder
    integer, allocatable :: values(:)
    integer, pointer :: view(:)
  end type
  type wrapped
    integer :: v
  end type
  interface assignment(=)
    module procedure assign_wrapped
  end interface
  integer :: global(5)
contains
  elemental subroutine assign_wrapped(to, from)
    type(wrapped), intent(out) :: to
    type(wrapped), intent(in) :: from
    to%v = from%v + 1
  end subroutine
  function reverse_global() result(reversed)
    integer :: reversed(5), i
    do i = 1, 5
      reversed(i) = global(6 - i)
    end do
  end function
  pure subroutine shift(d)
    integer, intent(inout) :: d(:)
    associate (left => d(:size(d) - 1))
      d(2:) = left
    end associate
  end subroutine
end module
program main
  use shapes
  implicit none
  integer, parameter :: start(5) = [1, 2, 3, 4, 5], shifted(5) = [1, 1, 2, 3, 4]
  integer, target :: d(5)
  integer :: m(2, 2), i
  real :: r(5)
  character(2) :: names(3)
  type(point) :: points(3)
  type(wrapped) :: w(3)
  type(holder) :: h
  class(*), allocatable :: anything(:)
  associate (left => d(1:4), right => d(2:5), whole => d)
    d = 1
    right = left + 1
    if (any(d /= [1, 2, 2, 2, 2])) error stop 1
    d = start
    d(2:5) = left
    if (any(d /= shifted)) error stop 2
    d = start
    whole = d(5:1:-1)
    if (any(d /= start(5:1:-1))) error stop 3
    d = start
    associate (inner => right(2:4))
      inner = left(2:4)
    end associate
    if (any(d /= [1, 2, 2, 3, 4])) error stop 4
    d = start
    where (left > 0) right = left
    if (any(d /= shifted)) error stop 5
    d = start
    where (left > 0) right = 0
    if (any(d /= [1, 0, 0, 0, 0])) error stop 6
    d = start
    where (left > 2)
      right = left
    elsewhere
      right = -left
    end where
    if (any(d /= [1, -1, -2, 3, 4])) error stop 7
    d = start
    forall (i = 1:4) right(i) = left(i)
    if (any(d /= shifted)) error stop 8
    d = start
    forall (i = 1:4)
      right(i) = left(i)*1.0
      left(i) = right(i)
    end forall
    if (any(d /= [1, 2, 3, 4, 4])) error stop 9
    d = start
    if (d(1) == 1) right = left
    if (any(d /= shifted)) error stop 10
    d = start
    h%view => d
    right = h%view(1:4)
    if (any(d /= shifted)) error stop 11
    d = start
    whole = cshift(d, -1)
    if (any(d /= [5, 1, 2, 3, 4])) error stop 12
    d = [2, 3, 4, 1, 0]
    whole(left) = [6, 7, 8, 9]
    if (any(d /= [9, 6, 7, 8, 0])) error stop 24
    d = start
    call mvbits(left, 0, 8, right, 0)
    if (any(d /= shifted)) error stop 25
    d = start
    !$omp parallel workshare num_threads(4)
    right = left
    !$omp end parallel workshare
    if (any(d /= shifted)) error stop 26
  end associate
  m = reshape([1, 2, 3, 4], [2, 2])
  associate (same => m)
    same = transpose(m)
    if (any([m] /= [1, 3, 2, 4])) error stop 13
    same = matmul(m, m)
    if (any([m] /= [7, 15, 10, 22])) error stop 14
  end associate
  h%values = start
  associate (values => h%values)
    values(2:) = h%values(:4)
  end associate
  if (any(h%values /= shifted)) error stop 15
  associate (tail => h%values(3:))
    h%values = tail
  end associate
  if (any(h%values /= [2, 3, 4])) error stop 16
  allocate (anything, source=start)
  select type (one => anything)
  type is (integer)
    select type (other => anything)
    type is (integer)
      one(2:) = other(:4)
    end select
    if (any(one /= shifted)) error stop 17
  end select
  names = ['aa', 'bb', 'cc']
  associate (left => names(:2), right => names(2:))
    right = left
  end associate
  if (any(names /= ['aa', 'aa', 'bb'])) error stop 18
  points = [(point(i, -i), i = 1, 3)]
  associate (left => points(:2), right => points(2:))
    right = left
    right%y = left%y
  end associate
  if (any(points%x /= [1, 1, 2]) .or. any(points%y /= -1)) error stop 19
  w%v = [1, 5, 9]
  associate (left => w(:2), right => w(2:))
    right = left
    if (any(w%v /= [1, 2, 6])) error stop 27
    w%v = [1, 5, 9]
    call assign_wrapped(right, (left))
  end associate
  if (any(w%v /= [1, 2, 6])) error stop 20
  global = start
  associate (alias => global)
    alias = reverse_global()
  end associate
  if (any(global /= start(5:1:-1))) error stop 21
  d = start
  call shift(d)
  if (any(d /= shifted)) error stop 22
  r = start
  associate (first => r(2))
    r = r/first
  end associate
  if (any(r /= start/2.0)) error stop 23
  print '(a)', 'PASS'
end program
