! flags: -acc
! expect: pass
! A procedure that has only a type declaration, or none, can be referenced only inside a data construct.
real function twice(x)
  twice = 2*x
end function
character(3) function label(n)
  write (label, '(i3)') n
end function
subroutine increment(x)
  x = x + 1
end subroutine
subroutine apply(typed, untyped, action, x)
  real :: typed
  !$acc data copyin(x)
  x = typed(x) + untyped(x)
  call action(x)
  !$acc end data
end subroutine
subroutine use_implicit_typing(y)
  square(z) = z*z
  !$acc data copyin(y)
  y = twice(square(y))
  !$acc end data
end subroutine
subroutine use_in_internal_procedure(y)
  implicit none
  real :: twice, y
  call inner
contains
  subroutine inner
    !$acc data copyin(y)
    y = twice(y)
    !$acc end data
  end subroutine
end subroutine
subroutine pass_procedures(x)
  real, external :: twice
  external :: increment
  call apply(twice, twice, increment, x)
end subroutine
program main
  implicit none
  real :: twice, x, y, cube, second
  real(8) :: dsqrt
  integer :: iargc, max, i
  character(3) :: label
  cube(x) = x**3
  x = 4
  !$acc data copyin(x)
  y = twice(x)
  if (y /= 8) error stop 1
  if (dsqrt(dble(x)) /= 2 .or. cube(x) /= 64) error stop 2
  if (iargc() /= 0 .or. second() < 0 .or. label(12) /= ' 12') error stop 3
  !$acc end data
  y = 0
  !$acc parallel loop reduction(+:y)
  do i = 1, 4
    y = y + max(i, 3)
  end do
  if (y /= 13) error stop 4
  call pass_procedures(x)
  if (x /= 17) error stop 5
  y = 3
  call use_implicit_typing(y)
  call use_in_internal_procedure(y)
  if (y /= 36) error stop 6
  print '(a)', 'PASS'
end program
