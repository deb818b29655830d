! flags: -acc
! expect: pass
! The dummy declaration `x(1)` means assumed size, so the implicit mapping covers the subscripts in use.
subroutine fill(x, n)
  integer :: x(1), n, i
  !$acc parallel loop
  do i = 1, n
    x(i) = i
  end do
end subroutine
program main
  integer :: x(40)
  x = 0
  call fill(x, 40)
  if (sum(x) == 820) print '(a)', 'PASS'
end program
