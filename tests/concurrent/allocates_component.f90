! flags: -stdpar=gpu
! expect: warning rows%v host
! A loop that allocates components runs on the host, so the host can read them.
program main
  implicit none
  type :: row
    real, allocatable :: v(:)
  end type
  type(row) :: rows(3)
  integer :: j
  do concurrent (j=1:3)
    rows(j)%v = [1.0, 2.0]*j  ! <-- here
  end do
  if (sum(rows(3)%v) /= 9) stop 1
  print '(a)', 'PASS'
end program
