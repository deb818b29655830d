! flags: -acc -gpu=implicitsections -gpu=noimplicitsections
! expect: pass
! -gpu=noimplicitsections overrides an earlier -gpu=implicitsections, so a(n) is one element.
program main
  use openacc
  implicit none
  integer :: a(8)
  a = 0
  !$acc data copyin(a(5))
  if (acc_is_present(a(5:5)) .and. .not. acc_is_present(a(4:4))) print '(a)', 'PASS'
  !$acc end data
end program
