subroutine fill(values, n, value)
  integer :: n, values(n), value
  !$acc kernels
  values = value
  !$acc end kernels
end subroutine
real(8) function weigh(scale, a, b, c, d, e, f, offset, g, label, h)
  real(8), value :: scale
  integer, value :: offset
  integer, intent(in) :: a(*), b(2), c(1, *), d(2), e(2), f(2), g(2)
  character(*) :: label(2)
  integer, optional :: h(2)
  weigh = scale*(a(2) + b(2) + c(1, 2) + d(2) + e(2) + f(2) + g(2)) + offset + len_trim(label(2))
  if (present(h)) weigh = -weigh
end function
character(2) function join(letters)
  character :: letters(2)
  join = letters(1)//letters(2)
end function
function double(values, n)
  integer :: n, values(n), double(n)
  double = 2*values
end function
subroutine negate(values)
  integer :: values(:)
  values = -values
end subroutine
