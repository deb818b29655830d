! flags: -acc
! expect: pass
! The implicit section of an assumed-size array is narrowed by the conditions around its references.
subroutine fill(x, n, m)
  integer :: x(*), n, m, i
  !$acc parallel loop
  do i = 1, n
    if (i <= m) x(i) = 3
  end do
end subroutine
program main
  integer, allocatable :: x(:)
  allocate(x(10))
  call fill(x, 10000000, 10)
  if (all(x == 3)) print '(a)', 'PASS'
end program
