! flags: -acc
! expect: pass
! The implicit mappings of two overlapping pointers share one device copy.
program main
  integer, target :: x(1000)
  integer, pointer :: left(:), right(:)
  x = 1
  left => x(1:999)
  right => x(2:1000)
  !$acc kernels
  right = left + right
  !$acc end kernels
  print *, x(998:)
  if (all(x(2:) == 2)) print '(a)', 'PASS'
end program
