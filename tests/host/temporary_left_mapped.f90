! flags: -acc
! with: parts/mapped_argument_routines.f90
! expect: fault temporary field mapped
! A mapping of a temporary cannot outlast the call.
program main
  use increments
  integer :: field(3, 4)
  field = 0
  call map(field(1, :))  ! <-- here
end program
