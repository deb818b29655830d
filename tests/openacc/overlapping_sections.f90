! flags: -acc
! levels: -O0 -O3
! expect: pass
! env: FORTLIFT_CHECK_IGNORE=F0977,F0978
! Sections that interleave or overlap share one device copy. An element is copied in when it becomes present, and out
! when it ceases to be.
module operations
  implicit none
  type :: view
    integer, pointer :: values(:)
  end type
contains
  subroutine add(x, y)
    integer :: x(:), y(:), i
    !$acc parallel loop
    do i = 1, size(x)
      x(i) = x(i) + y(i)
    end do
  end subroutine

  subroutine fill(x, value)
    integer :: x(:), value, i
    !$acc parallel loop present(x)
    do i = 1, size(x)
      x(i) = value
    end do
  end subroutine

  subroutine double_packed(x)
    integer, contiguous :: x(:)
    !$acc kernels present(x)
    x = 2*x
    !$acc end kernels
  end subroutine

  integer function read_first(item)
    !$acc routine seq
    type(view), intent(in) :: item
    read_first = item%values(1)
  end function

  subroutine increment_common()
    integer :: both(20), i
    common /shared/ both
    !$acc parallel loop present(both)
    do i = 1, 20
      both(i) = both(i) + i
    end do
  end subroutine
end module

program main
  use operations
  use openacc
  implicit none
  type :: state
    integer :: count
    real(8) :: scale
    integer :: values(10)
  end type
  integer, target :: x(100), grid(4, 50)
  integer, pointer :: left(:), right(:)
  integer :: low(60), high(60), first(10), second(10), wide(3000, 3), i, row, result
  equivalence (low(41), high(1))
  common /shared/ first, second
  type(view) :: item
  type(state) :: s

  ! Interleaved arguments, with negative strides too.
  x = [(i, i=1, 100)]
  call add(x(1:99:2), x(100:2:-2))
  if (any(x(1:99:2) /= 101) .or. any(x(2:100:2) /= [(i, i=2, 100, 2)])) error stop 1
  wide = 1
  call add(wide(1:10, 1), wide(11:20, 1))
  call add(wide(3000, :), wide(1, :))
  if (any(wide(3000, :) /= [3, 2, 2]) .or. sum(wide) /= 9014) error stop 2

  ! Rows that successive directives map. Mapping one must not overwrite another's device values.
  grid = 1
  !$acc enter data copyin(grid(2, :))
  call fill(grid(2, :), 20)
  grid(1, :) = 10
  !$acc enter data copyin(grid(1, :)) create(zero: grid(4, 50:1:-1))
  if (acc_is_present(grid(3, :)) .or. .not. acc_is_present(grid(1:2, :))) error stop 3
  grid(3, :) = 3
  call add(grid(3, :), grid(2, :))
  grid(1, :) = -1
  !$acc exit data copyout(grid(2, :), grid(4, :))
  if (any(grid(:, 50) /= [-1, 20, 23, 0]) .or. sum(grid) /= 50*42) error stop 4
  !$acc exit data copyout(grid(1, :))
  if (any(grid(1, :) /= 10) .or. acc_is_present(grid(1, :))) error stop 5

  ! Rows that together make the whole array present.
  do row = 1, 4
    grid(row, :) = row
    !$acc enter data copyin(grid(row, :))
  end do
  !$acc kernels present(grid)
  grid = 2*grid
  !$acc end kernels
  !$acc exit data copyout(grid)
  if (any(grid(:, 7) /= [2, 4, 6, 8]) .or. acc_is_present(grid(3, :))) error stop 6

  ! Overlapping items of one directive.
  x = 1
  left => x(1:60)
  right => x(41:100)
  !$acc data copyin(left) copy(right)
  call fill(left, 2)
  !$acc end data
  if (any(x(:40) /= 1) .or. any(x(41:60) /= 2) .or. any(x(61:) /= 1)) error stop 7

  ! Nested regions. An attached pointer follows the reallocated copy.
  x = 1
  item%values => left
  !$acc data copyin(item) copy(item%values)
  call fill(left, 2)
  x = 3
  !$acc data copy(right)
  call add(right(21:40), right(:20))
  !$acc serial present(item) copyout(result)
  result = read_first(item)
  !$acc end serial
  !$acc end data
  if (result /= 2 .or. any(x(:60) /= 3) .or. any(x(61:80) /= 5) .or. any(x(81:) /= 3)) error stop 8
  !$acc end data
  if (any(x(:60) /= 2) .or. any(x(61:80) /= 5)) error stop 9

  ! An implicit alias that extends beyond the data of an enclosing region.
  x = 1
  !$acc data copy(left)
  !$acc kernels
  right = right + 1
  !$acc end kernels
  !$acc end data
  if (any(x(:40) /= 1) .or. any(x(41:) /= 2)) error stop 10

  ! Adjacent sections.
  x = 1
  !$acc enter data copyin(x(:50), x(51:))
  !$acc kernels
  x = x + 1
  !$acc end kernels
  !$acc update self(x)
  !$acc exit data delete(x(:50), x(51:))
  if (any(x /= 2) .or. acc_is_present(x(1:1))) error stop 11

  ! A temporary copy of a section whose halves were mapped separately.
  !$acc enter data copyin(x(:50), x(51:))
  call double_packed(x(::2))
  !$acc exit data copyout(x(:50), x(51:))
  if (any(x(::2) /= 4) .or. any(x(2::2) /= 2)) error stop 16

  low = 1
  high = 1
  !$acc kernels
  low = low + 1
  high = 10*high
  !$acc end kernels
  if (any(low(:40) /= 2) .or. any(high(:20) /= 20) .or. any(high(21:) /= 10)) error stop 12

  first = 0
  second = 100
  !$acc data copy(/shared/)
  call increment_common()
  !$acc end data
  if (first(10) /= 10 .or. second(10) /= 120) error stop 13

  ! A member that is stored in its parent, and is mapped without it.
  s = state(10, 2, 1)
  !$acc enter data copyin(s%values)
  s%values = 0
  !$acc parallel loop
  do i = 1, 10
    s%values(i) = s%values(i) + nint(s%scale)*s%count
  end do
  if (any(s%values /= 0)) error stop 14
  !$acc exit data copyout(s%values)
  if (any(s%values /= 21)) error stop 15
  print '(a)', 'PASS'
end program
