! flags: -acc -O2 -gpu=nocheck
! device: cpu
! expect: fault F0975 host member
! In strict mode, a kernel that follows a member which no clause maps stops the program at its launch.
module basins
  implicit none
  type :: basin
    real, pointer :: depth(:)
  end type
contains
  real function get_depth(b, i)
    !$acc routine seq
    type(basin), intent(in) :: b
    integer, intent(in) :: i
    get_depth = b%depth(i)
  end function
end module

program main
  use basins
  implicit none
  type(basin) :: b
  real :: total
  integer :: i
  allocate (b%depth(50), source=1.0)
  !$acc enter data copyin(b)
  total = 0
  !$acc parallel loop present(b) reduction(+: total)  ! <-- here
  do i = 1, 50
    total = total + get_depth(b, i)
  end do
  print *, total
end program
