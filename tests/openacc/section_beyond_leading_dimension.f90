! flags: -acc
! expect: fault F0934 dimension 0:3
! Every dimension is checked, even if the section's addresses stay within the array.
program main
  implicit none
  type :: field
    real :: values(0:3, 5)
  end type
  type(field) :: fields(2)
  integer :: n
  n = 4
  !$acc enter data create(fields)
  !$acc update device(fields(2)%values(0:n, 2))  ! <-- here
end program
