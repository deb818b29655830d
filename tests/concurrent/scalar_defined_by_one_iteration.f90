! flags: -stdpar=gpu
! expect: pass
! A scalar that only one iteration defines keeps that value after the loop.
program main
  implicit none
  integer :: a(100), i, at, also
  logical :: negative
  a = [(3*i, i=1, 100)]
  a(9) = -1
  negative = .false.
  at = 0
  also = 0
  do concurrent (i=1:100)
    if (a(i) < 0) negative = .true.
  end do
  do concurrent (i=1:100)
    if (a(i) == 111) at = i
  end do
  do concurrent (i=1:100) shared(also)
    if (a(i) == 111) also = i
  end do
  if (.not. negative .or. at /= 37 .or. also /= 37) then
    print *, 'expected T 37 37, got', negative, at, also
    stop 1
  end if
  print '(a)', 'PASS'
end program
