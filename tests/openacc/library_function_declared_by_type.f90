! flags: -acc
! expect: pass
! A program may repeat the type of a function that `use openacc` gives.
program main
  use openacc
  implicit none
  integer :: acc_get_default_async
  call acc_set_default_async(3)
  if (acc_get_default_async() == 3) print '(a)', 'PASS'
end program
