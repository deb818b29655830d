! flags: -acc
! expect: pass
! The implicit section of a `(*)` or `(1)` dummy has only the elements that the region can reach. A longer one would
! overlap the neighbouring array, which is present.
module kernels
contains
  subroutine swap_pairs(x, n)
    integer :: x(*), n, i, t
    !$acc parallel loop
    do i = 1, n, 2
      t = x(i)
      x(i) = x(i + 1)
      x(i + 1) = t
    end do
  end subroutine

  subroutine add_neighbour(x, y, n, m)
    integer :: x(*), y(1), n, m, i, j
    !$acc parallel loop copy(y)
    do i = 1, n
      do j = 1, m
        y(i) = x(j + 100000000)
      end do
      if (i >= n) cycle
      y(i) = x(i + 1)
    end do
  end subroutine

  subroutine fill_columns(x, n, m)
    integer :: n, m, x(n, 1), i, j
    !$acc kernels
    do j = 1, m
      do i = 1, n
        x(i, j) = j
      end do
    end do
    !$acc end kernels
  end subroutine
end module

program main
  use kernels
  integer :: a(20), b(10), i
  a = [(i, i=1, 20)]
  b = 0
  !$acc data copyin(a(11:))
  call swap_pairs(a, 10)
  call add_neighbour(a, b, 10, 0)
  !$acc end data
  if (any(b /= [1, 4, 3, 6, 5, 8, 7, 10, 9, 0])) error stop 1
  call fill_columns(a, 5, 4)
  if (sum(a) == 50) print '(a)', 'PASS'
end program
