! flags: -stdpar=gpu
! expect: warning v%p host
! A loop that points components runs on the host, so they hold host addresses.
program main
  implicit none
  type :: view
    real, pointer :: p(:) => null()
  end type
  type(view), allocatable :: v(:)
  real, target :: a(3, 4)
  integer :: j
  allocate(v(4))
  a = 1
  do concurrent (j=1:4)
    v(j)%p => a(:, j)  ! <-- here
  end do
  a(:, 2) = 5
  if (.not. associated(v(2)%p, a(:, 2))) then
    print *, 'not associated'
    stop 1
  end if
  if (sum(v(2)%p) /= 15) stop 2
  print '(a)', 'PASS'
end program
