! flags: -acc
! expect: pass
! A pure function sees the region's stores to a module variable in program order.
module state
  integer :: pending, scale
  !$acc declare create(pending, scale)
contains
  pure logical function is_pending()
    !$acc routine seq
    is_pending = pending > 0
  end function
  pure integer function scaled(x)
    !$acc routine seq
    integer, intent(in) :: x
    scaled = x*scale
  end function
end module
program main
  use state
  integer :: a(2000), b(2000), i
  a = 0; b = 1; pending = 1; scale = 4
  !$acc update device(pending, scale)
  !$acc kernels
  if (is_pending()) then
    pending = 0
    do i = 1, 2000
      a(i) = 1
    end do
  end if
  scale = sum(b*scaled(1))
  !$acc end kernels
  !$acc update self(pending, scale)
  print *, sum(a), scale
  if (sum(a) == 2000 .and. scale == 8000 .and. pending == 0) print '(a)', 'PASS'
end program
