! flags: -acc
! expect: fault F0941 b(1:m) 50 100
! The operands of an array statement in a region must have one shape.
program main
  integer :: a(100), b(100), n, m
  b = 1
  n = 100
  m = 50 + command_argument_count()
  !$acc kernels
  a(1:n) = b(1:m) + 1  ! <-- here
  !$acc end kernels
  print *, a(1)
end program
