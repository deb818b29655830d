! flags: -acc
! levels: -O0 -O2
! with: parts/mapped_argument_routines.f90
! expect: pass
! A region in a callee finds the device copy of an actual argument that is contiguous only at run time, or that is a part
! of each element.
program main
  use increments
  implicit none
  integer, target :: field(10, 100)
  integer, pointer :: third(:), part(:)
  type(particle), target :: particles(5)
  complex :: z(4)
  character(3) :: labels(4)
  class(stepper), allocatable :: solver
  allocate (solver)
  field = 0
  particles = particle(1, 10)
  z = (1, 10)
  labels = 'abc'
  third => field(:, 3)
  part => particles%y
  !$acc data copy(field, particles, z, labels)
  call step(field)
  call increment(third)
  call solver%step(third)
  call forward(third)
  call forward()
  call forward_labels(labels(2:))
  call increment_assumed(particles%x)
  call increment_assumed(particles(2:4:2)%y)
  call increment_assumed(part)
  associate (x => particles%x)
    call increment_assumed(x)
  end associate
  call increment_real(z%im)
  call forward_polymorphic(particles)
  if (sum_on_device(third) /= 40) error stop 1
  select case (sum_on_device(third))
  case (40)
  case default
    error stop 2
  end select
  !$acc end data
  if (any(field(:, 1) /= 1) .or. any(field(:, 2) /= 2) .or. any(field(:, 3) /= 4) .or. any(field(:, 4) /= 2)) error stop 3
  if (any(particles%x /= 5) .or. any(particles%y /= [11, 12, 11, 12, 11]) .or. any(z /= (1, 11))) error stop 4
  if (any(labels /= ['abc', 'xbc', 'xbc', 'xbc'])) error stop 6
  print '(a)', 'PASS'
contains
  subroutine step(field)
    integer :: field(:, :), j
    call increment(field)
    call increment(a=field(:, 2))
    call increment_explicit(field(:, 4), 10)
    !$acc wait
    if (any([(sum_on_device(field(:, j)), j = 1, 3)] /= [10, 20, 10])) error stop 5
  end subroutine
  subroutine forward_polymorphic(particles)
    class(particle) :: particles(:)
    call increment_particles(particles)
    call increment_assumed(particles%x)
  end subroutine
  subroutine forward_labels(labels)
    character(*) :: labels(:)
    call mark(labels)
  end subroutine
  subroutine forward(column)
    integer, optional :: column(:)
    call increment_optional(column)
  end subroutine
end program
