! flags: -acc
! expect: pass
! Two rows of one array are disjoint actual arguments, and each gets its implicit mapping.
module vectors
contains
  subroutine add(x, y)
    integer :: x(:), y(:), i
    !$acc parallel loop
    do i = 1, size(x)
      x(i) = x(i) + y(i)
    end do
  end subroutine
end module
program main
  use vectors
  integer :: state(3, 1000)
  state = 1
  call add(state(1, :), state(2, :))
  if (sum(state) == 4000) print '(a)', 'PASS'
end program
