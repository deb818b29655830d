! flags: -stdpar=gpu
! also: -gpu=cputhreads
! expect: pass
! All limits and the mask are evaluated before any iteration, under -stdpar and within a region.
program main
  implicit none
  integer, parameter :: n = 5000
  integer :: a(n), grid(40, 40), i, j, m
  integer, allocatable :: counts(:)

  a = 1
  do concurrent (i=1:count(a > 0) - 1)
    a(i) = 0
  end do
  if (sum(a) /= 1) error stop 1

  allocate(counts(0:n), source=1)
  counts(0) = n - 1
  do concurrent (i=0:counts(0))
    counts(i) = 0
  end do
  if (sum(counts) /= 1) error stop 2

  grid = 1
  grid(1, 1) = 30
  !$acc kernels
  do concurrent (j=1:20, i=1:grid(1, 1))
    grid(i, j) = 0
  end do
  !$acc end kernels
  if (sum(grid) /= 1600 - 600) error stop 3

  m = 100
  a = 1
  do concurrent (i=1:m)
    if (i == 3) m = 5
    a(i) = 0
  end do
  if (m /= 5 .or. sum(a) /= n - 100) error stop 4

  a = 1
  do concurrent (i=2:n, a(i - 1) > 0)
    a(i) = 0
  end do
  if (sum(a) /= 1) error stop 5
  print '(a)', 'PASS'
end program
