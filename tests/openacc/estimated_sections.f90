! flags: -acc
! expect: pass
! A range that is estimated under a data-dependent condition may exceed the actual argument. It is clipped to readable
! memory, and neighbouring data, mapped or not, keeps its values.
subroutine clear_selected(x, is_selected, n)
  implicit none
  integer :: n, i, x(*)
  logical :: is_selected(n)
  !$acc parallel loop
  do i = 1, n
    if (is_selected(i)) x(i) = 0
  end do
end subroutine

program main
  implicit none
  integer, parameter :: n = 1000000
  integer, allocatable :: short(:), neighbour(:)
  logical, allocatable :: is_selected(:)
  allocate (is_selected(n), source=.false.)
  is_selected(3:5) = .true.
  allocate (short(10), neighbour(10), source=1)
  !$acc enter data copyin(neighbour)
  neighbour = 2
  call clear_selected(short, is_selected, n)
  if (sum(short) /= 7 .or. any(neighbour /= 2)) error stop 1
  !$acc exit data copyout(neighbour)
  if (any(neighbour /= 1)) error stop 2

  short = 1
  !$acc data copy(short)
  call clear_selected(short, is_selected, n)
  !$acc end data
  if (sum(short) == 7) print '(a)', 'PASS'
end program
