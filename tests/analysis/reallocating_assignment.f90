! flags: -acc
! expect: pass
! Assignment to a whole allocatable in `kernels` gives it the shape of the value.
program main
  integer :: a(1000)
  integer, allocatable :: unallocated(:), shorter(:), longer(:)
  a = 1
  allocate(shorter(10), longer(1000))
  !$acc kernels
  unallocated = a + 1
  shorter = a + 1
  longer = a(1:10) + 1
  !$acc end kernels
  print *, allocated(unallocated), size(shorter), size(longer)
  if (allocated(unallocated) .and. size(shorter) == 1000 .and. size(longer) == 10) print '(a)', 'PASS'
end program
