! flags: -acc
! expect: pass
! A routine's atomic sums of a complex number exclude its caller's other atomic updates of it.
module sums
contains
  subroutine add_unit(z)
    !$acc routine seq
    complex(8), intent(inout) :: z
    !$acc atomic update
    z = z + (1d0, 1d0)
  end subroutine
end module

program main
  use sums
  integer, parameter :: n = 20000
  complex(8) :: z, one
  integer :: i
  z = 0
  one = 1
  !$acc parallel loop copy(z)
  do i = 1, n
    call add_unit(z)
    !$acc atomic update
    z = z*one
  end do
  if (z == cmplx(n, n, 8)) print '(a)', 'PASS'
end program
