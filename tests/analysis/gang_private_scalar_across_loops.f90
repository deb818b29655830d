! flags: -acc
! expect: pass
! A gang keeps its private scalar from one gang loop to the next.
program main
  implicit none
  integer :: mine, r(16), i
  r = 0
  !$acc parallel num_gangs(16) private(mine) copy(r)
  !$acc loop gang(static:1)
  do i = 1, 16
    mine = 3*i
  end do
  !$acc loop gang(static:1)
  do i = 1, 16
    r(i) = mine
  end do
  !$acc end parallel
  if (any(r /= [(3*i, i=1, 16)])) then
    print *, r
    stop 1
  end if
  print '(a)', 'PASS'
end program
