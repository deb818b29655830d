! levels: -O0 -O2
! also: -acc
! expect: pass
! Every kind of dummy receives the right elements of a strided associate name, or of a pointer to a part of each element.
module receivers
  type point
    real :: x, y
  end type
contains
  real function sum_contiguous(a)
    real, contiguous, intent(in) :: a(:)
    sum_contiguous = sum(a)
  end function
  real function sum_assumed(a)
    real, intent(in) :: a(:)
    sum_assumed = sum(a)
  end function
  subroutine negate(a, n)
    real :: a(n)
    a = -a
  end subroutine
  subroutine check_pointer(p)
    real, pointer :: p(:)
    if (sum_assumed(p) /= 6 .or. sum_contiguous(p) /= 6 .or. sum_assumed(p(2:)) /= 5) error stop 1
    call negate(p, 3)
  end subroutine
end module
program main
  use receivers
  implicit none
  real :: d(6) = [1, 2, 3, 4, 5, 6], m(2, 3) = 1
  type(point), target :: points(3)
  real, pointer :: p(:)
  associate (odd => d(1:6:2), row => m(1, :))
    if (sum_contiguous(odd) /= 9 .or. sum_contiguous(odd(2:)) /= 8 .or. is_contiguous(odd)) error stop 2
    call negate(odd, 3)
    associate (nested => row)
      call negate(nested(:2), 2)
    end associate
  end associate
  if (any(d /= [-1, 2, -3, 4, -5, 6]) .or. any([m] /= [-1, 1, -1, 1, 1, 1])) error stop 3
  points%x = 100
  points%y = [1, 2, 3]
  p => points%y
  if (.not. associated(p, points%y) .or. associated(p, points%x)) error stop 4
  call check_pointer(p)
  associate (y => points%y)
    if (sum_assumed(y) /= -6 .or. sum_contiguous(y) /= -6) error stop 5
    call negate(y, 2)
  end associate
  p(0:) => points%y
  if (p(0) /= 1 .or. p(2) /= -3 .or. any(points%x /= 100)) error stop 6
  print '(a)', 'PASS'
end program
