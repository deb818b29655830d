! flags: -acc
! expect: pass
! env: FORTLIFT_CHECK_IGNORE=F0977
! A member that is mapped before its parent is attached when the parent is mapped.
module m
  implicit none
  type :: basin
    real, pointer :: depth(:)
  end type
contains
  real function at(b, i)
    !$acc routine seq
    type(basin), intent(in) :: b
    integer, intent(in) :: i
    at = b%depth(i)
  end function
end module
program main
  use m
  implicit none
  type(basin) :: b
  real :: s
  integer :: i
  allocate(b%depth(50), source=1.0)
  !$acc enter data copyin(b%depth)
  !$acc enter data copyin(b)
  b%depth = 0
  s = 0
  !$acc parallel loop present(b) reduction(+:s)
  do i = 1, 50
    s = s + at(b, i)
  end do
  if (s == 50) print '(a)', 'PASS'
end program
