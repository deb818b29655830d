! flags: -acc
! expect: pass
! An associate name for a scalar or an element sees the region's stores to its selector.
program main
  integer :: a(100), b(100), total, i
  a = 1
  total = 0
  associate (running => total, pivot => a(5))
    !$acc kernels
    do i = 1, 100
      total = total + 1
      b(i) = running
    end do
    !$acc end kernels
    !$acc kernels
    do i = 1, 100
      a(i) = a(i) + pivot
    end do
    !$acc end kernels
  end associate
  print *, b(100), a(100)
  if (b(100) == 100 .and. a(100) == 3) print '(a)', 'PASS'
end program
