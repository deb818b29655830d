! flags: -acc
! levels: -O0 -O2
! with: parts/mapped_argument_routines.f90
! expect: pass
! A strided section of mapped data goes to a contiguous dummy as a temporary, which mirrors the section on both sides.
program main
  use increments
  implicit none
  integer :: field(3, 4), unmapped(3, 4), i
  type(particle) :: particles(5)
  field = reshape([(i, i = 1, 12)], [3, 4])
  unmapped = 0
  particles = particle(1, 10)
  call increment_explicit(unmapped(1, :), 4)
  !$acc data copy(field, particles)
  call increment(field(1, :))
  call increment_explicit(field(2, 4:1:-1), 2)
  call increment(field(1:2, 1:2))
  call increment(particles%y)
  call increment_explicit(unmapped(3, :), 4)
  if (sum_on_device(field(1, :)) /= 28) error stop 1
  !$acc update host(field)
  call negate_on_host(field(3, :), 4)
  !$acc update device(field)
  !$acc end data
  if (any([field] /= [3, 3, -3, 6, 6, -6, 8, 9, -9, 11, 12, -12])) error stop 2
  if (any(particles%x /= 1) .or. any(particles%y /= 11)) error stop 3
  if (any(sum(unmapped, dim=2) /= [4, 0, 4])) error stop 4
  print '(a)', 'PASS'
end program
