! flags: -acc
! with: parts/explicit_shape_procedures.f90
! expect: error negate fill values interface
! A call cannot supply a shape that its interface omits, and a procedure pointer bypasses the adapter.
program main
  interface
    subroutine negate(values)
      integer :: values(*)
    end subroutine
    subroutine fill(values, n, value)
      integer :: values(:), n, value
    end subroutine
  end interface
  procedure(fill), pointer :: action
  integer :: values(4)
  action => fill  ! <-- here
  call action(values, 4, 1)
  call negate(values)  ! <-- here
end program
