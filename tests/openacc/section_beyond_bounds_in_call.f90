! flags: -acc
! expect: fault F0934 1:100
! A section that is passed to a data routine of the library is checked like one in a clause.
program main
  use openacc
  implicit none
  real, allocatable :: a(:)
  integer :: n
  n = 100
  allocate (a(n), source=0.0)
  call acc_copyin(a(1:n + 1))  ! <-- here
end program
