! levels: -O0 -O3
! expect: pass
! A pointer that `c_loc` makes to a dummy without `target` stays valid after the return, and its overlap is seen.
module addresses
  use iso_c_binding
  type(c_ptr) :: saved
contains
  subroutine remember(value)
    integer :: value
    saved = c_loc(value)
  end subroutine
end module
subroutine store(n)
  use addresses
  integer, pointer :: p
  call c_f_pointer(saved, p)
  p = n
end subroutine
subroutine shift(values, n)
  use iso_c_binding
  integer :: values(n)
  integer, pointer :: p(:)
  call c_f_pointer(c_loc(values), p, [n])
  p(2:) = values(:n - 1)
end subroutine
program main
  use addresses
  integer, target :: x
  integer :: values(4) = [1, 2, 3, 4]
  call remember(x)
  x = 1
  call store(2)
  if (x /= 2) error stop 1
  call shift(values, 4)
  if (any(values /= [1, 1, 2, 3])) error stop 2
  print '(a)', 'PASS'
end program
