! with: parts/entry_points.f90
! expect: pass
! An assumed shape in an interface is adapted to an `entry`, and to a function with an array result, that has an explicit one.
subroutine fill_ones(a)
  real :: a(3)
  a = 1
  return
entry fill_twos(a)
  a = 2
end subroutine

function double_values(a) result(doubled)
  real :: a(3), doubled(3)
  doubled = 2*a
end function

program main
  implicit none
  interface
    subroutine fill_twos(a)
      real :: a(:)
    end subroutine
    subroutine fill_count(n, b)
      integer :: n
      real :: b(:)
    end subroutine
    function double_values(a) result(doubled)
      real :: a(:), doubled(3)
    end function
  end interface
  real :: w(6) = 0
  call fill_twos(w(1:6:2))
  call fill_count(3, w(2:6:2))
  if (any(w /= [2, 3, 2, 3, 2, 3])) error stop 1
  if (any(double_values(w(2:6:2)) /= 6)) error stop 2
  if (any(double_values(w(1:3)) /= [4, 6, 4])) error stop 3
  print '(a)', 'PASS'
end program
