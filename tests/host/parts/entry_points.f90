subroutine fill_fours(a)
  real :: a(3)
  integer :: n
  real :: b(n)
  a = 4
  return
entry fill_count(n, b)
  b = n
end subroutine
