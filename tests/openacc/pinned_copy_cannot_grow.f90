! flags: -acc
! expect: fault F0931 a(41:100) a(1:50) reallocated
! A device copy whose address the program has taken is never reallocated.
program main
  use openacc
  use iso_c_binding
  implicit none
  real :: a(100)
  type(c_ptr) :: address
  !$acc enter data create(a(1:50))
  address = acc_deviceptr(a)
  !$acc enter data create(a(41:100))  ! <-- here
end program
