! flags: -acc
! levels: -O0 -O3
! expect: pass
! The last dimension of a `(1)` or `(*)` dummy is not checked, and only the selected elements of a section count.
subroutine scale_placeholder(x, grid, n)
  implicit none
  integer :: n, i, x(1), grid(2, 1)
  !$acc parallel loop copy(x(1:n), grid(:, 2:10))
  do i = 1, n
    x(i) = 2*x(i)
    if (i > 1) grid(2, i) = x(i)
  end do
  !$acc data copy(x(3:n))
  !$acc parallel loop present(x(3:n))
  do i = 3, n
    x(i) = x(i) + 1
  end do
  !$acc update self(x(n))
  if (x(n) /= 3) error stop 1
  !$acc end data
end subroutine

subroutine clear_assumed_size(x, n)
  implicit none
  integer :: n, i, x(0:*)
  !$acc parallel loop copyout(x(:n - 1))
  do i = 0, n - 1
    x(i) = 0
  end do
end subroutine

program main
  implicit none
  integer :: a(10), grid(2, 10), n
  integer, allocatable :: unallocated(:)
  a = 1
  grid = 0
  n = 10
  call scale_placeholder(a, grid, n)
  if (any(a /= [2, 2, 3, 3, 3, 3, 3, 3, 3, 3]) .or. sum(grid) /= 18) error stop 2
  call clear_assumed_size(a, 5)
  if (sum(a) /= 15) error stop 3
  !$acc enter data copyin(a(2:n + 1:2), grid(n:1, 0:n + 5), unallocated(1:n))
  !$acc exit data delete(a(n:1:-2))
  print '(a)', 'PASS'
end program
