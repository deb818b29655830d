! flags: -acc
! with: parts/mapped_argument_routines.f90
! expect: fault temporary field device
! Within an implied do, the runtime cannot make the temporary of a strided section, so it reports a region that uses one.
program main
  use increments
  integer :: field(3, 4), i
  field = 0
  !$acc data copyin(field)
  print *, (sum_on_device(field(i, :)), i = 1, 3)  ! <-- here
  !$acc end data
end program
