! flags: -stdpar=gpu
! expect: pass
! A work array that each iteration allocates by assignment and then deallocates is private.
program main
  implicit none
  real, allocatable :: work(:)
  real :: a(4, 6), r(6)
  integer :: j
  a = 1
  do concurrent (j=1:6)
    work = a(:, j)*j
    r(j) = sum(work)
    deallocate (work)
  end do
  if (any(r /= [(4*j, j=1, 6)])) then
    print *, 'expected 4 8 12 16 20 24, got', r
    stop 1
  end if
  print '(a)', 'PASS'
end program
