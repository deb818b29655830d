! flags: -acc
! also: -gpu=cputhreads
! expect: pass
! `kernels` gives the sequential result when a store is made under another name or in a callee.
module state
  implicit none
  type :: holder
    integer, pointer :: values(:)
  end type
  integer :: level
  !$acc declare create(level)
contains
  subroutine store(object, i)
    !$acc routine seq
    type(holder), intent(in) :: object
    integer, intent(in) :: i
    object%values(i) = i
  end subroutine

  subroutine raise_level()
    !$acc routine seq
    level = level + 1
  end subroutine

  pure integer function get_level()
    !$acc routine seq
    get_level = level
  end function

  pure integer function get_twice_level()
    !$acc routine seq
    get_twice_level = 2*get_level()
  end function
end module

program main
  use state
  implicit none
  integer, parameter :: n = 2000
  integer, target :: total
  integer, pointer :: alias
  integer :: a(n), b(n), i, width, smallest
  type(holder) :: object

  total = 0
  alias => total
  !$acc kernels
  do i = 1, n
    total = total + 1
    a(i) = alias
  end do
  !$acc end kernels
  if (a(n) /= n .or. total /= n) error stop 1

  a = 1
  associate (whole => a)
    associate (tail => whole(2:))
      !$acc kernels
      do i = 1, n - 1
        tail(i) = a(i) + 1
      end do
      !$acc end kernels
    end associate
  end associate
  if (a(n) /= n) error stop 2

  allocate(object%values(n), source=0)
  !$acc parallel loop
  do i = 1, n
    call store(object, i)
    b(i) = object%values(i)
  end do
  if (object%values(n) /= n) error stop 3

  level = 1
  !$acc update device(level)
  !$acc kernels
  forall (i=1:n) a(i) = 1
  level = sum(a)*get_twice_level()
  call raise_level()
  b = level
  !$acc end kernels
  if (b(n) /= 2*n + 1) error stop 4

  !$acc kernels
  do i = 1, n
    width = mod(i, 5) + 1
    block
      integer :: work(width)
      b(i) = size(work)
    end block
  end do
  !$acc end kernels
  if (width /= 1 .or. b(3) /= 4) error stop 5

  width = 7
  !$acc parallel loop
  do i = 1, n
    do smallest = 1, a(i) - 1
      width = smallest
    end do
    b(i) = width
  end do
  if (any(b /= 7)) error stop 6
  print '(a)', 'PASS'
end program
