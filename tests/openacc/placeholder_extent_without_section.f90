! flags: -acc
! expect: fault F0931 x(10)
! A `data` construct that names a `(1)` dummy without a section maps one element, and the launch stops a region that uses more.
subroutine clear(x, n)
  integer :: n, i, x(1)
  !$acc data copy(x)  ! <-- here
  !$acc parallel loop
  do i = 1, n
    x(i) = 0  ! <-- here
  end do
  !$acc end data
end subroutine

program main
  integer :: a(10)
  a = 1
  call clear(a, 10)
end program
