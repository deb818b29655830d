! flags: -acc
! expect: pass
! Deallocation ends a mapping, so the next allocation at that address is absent.
program main
  integer, allocatable :: work(:)
  integer :: a(1000)
  allocate(work(1000)); work = 1
  !$acc enter data copyin(work)
  deallocate(work)
  allocate(work(1000)); work = 2
  !$acc kernels
  a = work
  !$acc end kernels
  print *, a(1)
  if (all(a == 2)) print '(a)', 'PASS'
end program
