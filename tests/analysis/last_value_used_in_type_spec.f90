! flags: -acc
! expect: pass
! A scalar that only the type-spec of a later `allocate` reads is live after the region.
program main
  integer :: a(100), width, i
  character(:), allocatable :: line
  width = 5
  !$acc kernels
  do i = 1, 100
    width = i/2
    a(i) = width
  end do
  !$acc end kernels
  allocate(character(len=width) :: line)
  print *, len(line)
  if (len(line) == 50) print '(a)', 'PASS'
end program
