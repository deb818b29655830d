! flags: -stdpar=gpu
! expect: pass
! The header may give its index a type.
program main
  implicit none
  integer :: a(6), i
  do concurrent (integer :: i=1:6)
    a(i) = i
  end do
  if (sum(a) /= 21) error stop 1
  print '(a)', 'PASS'
end program
