! flags: -acc
! levels: -O0 -O3
! with: parts/explicit_shape_procedures.f90
! expect: pass
! An interface block may give an assumed shape to a dummy whose definition has an explicit shape or an assumed size.
module interfaces
  interface set
    subroutine fill(values, n, value)
      integer :: values(:), n, value
    end subroutine
  end interface
  interface
    real(8) function weigh(scale, a, b, c, d, e, f, offset, g, label, h)
      real(8), value :: scale
      integer, value :: offset
      integer, intent(in) :: a(:), b(2), c(:, :), d(:), e(:), f(:), g(:)
      character(*) :: label(:)
      integer, optional :: h(:)
    end function
    character(2) function join(letters)
      character :: letters(:)
    end function
    function double(values, n)
      integer :: values(:), n, double(n)
    end function
    subroutine negate(values)
      integer :: values(:)
    end subroutine
  end interface
end module
program main
  use interfaces
  implicit none
  integer, parameter :: constants(3) = [1, 2, 3]
  integer :: m(2, 3), v(3)
  character(4) :: labels(2) = ['a   ', 'bcd ']
  character :: letters(3) = ['x', 'y', 'z']
  m = 0
  call fill(m(:, 2), 2, 5)
  call set(m(1, 3:1:-1), 2, 7)
  if (any([m] /= [0, 0, 7, 5, 7, 0])) error stop 1
  !$acc data copy(m)
  call fill(m(2, :), 3, 1)
  !$acc end data
  if (any([m] /= [0, 1, 7, 1, 7, 1])) error stop 2
  v = constants
  if (weigh(0.5d0, v, v, m(:1, :), v, v(::2), constants(3:1:-2), 100, v(2:), labels) /= 113) error stop 3
  if (weigh(1d0, v, v, m, v, v, v, 0, v, labels, v) /= -16) error stop 4
  if (join(letters(::2)) /= 'xz' .or. any(double(v(3:1:-1), 3) /= [6, 4, 2])) error stop 5
  call negate(v(::2))
  if (any(v /= [-1, 2, -3])) error stop 6
  print '(a)', 'PASS'
end program
