! levels: -O0 -O2
! expect: pass
! `maxloc`, `minloc`, `findloc`, `maxval`, `minval` and `matmul` are right with every combination of arguments.
program main
  implicit none
  integer :: x(3, 2), v(4), cube(2, 2, 2), shape, n, i
  logical :: chosen(3, 2), corner(2, 2, 2)
  character(2) :: names(3, 2)
  complex(4) :: single(4, 3)
  complex(8) :: double(2, 3)
  real :: square(40, 40)
  x = 1; v = [1, 7, 7, 7]; names = 'a'; shape = 0
  chosen = .true.; chosen(3, 2) = .false.
  if (any(maxloc(x, dim=1, kind=8) /= 1) .or. any(minloc(x, 2, kind=2) /= 1)) error stop 1
  if (any(maxloc(x, kind=8) /= 1) .or. any(maxloc(v, kind=8) /= 2) .or. kind(maxloc(x, kind=2)) /= 2) error stop 2
  if (any(maxloc(x, 1, chosen, 8) /= 1) .or. any(maxloc(names, 1, kind=8) /= 1)) error stop 3
  if (any(maxloc(x, 1, kind=8, back=.false.) /= 1) .or. any(minloc(x, 1, kind=8, back=.true.) /= 3)) error stop 4
  if (any(maxloc(x, mask=chosen, back=.true.) /= [2, 2]) .or. any(minloc(x, mask=chosen, back=.false.) /= 1)) error stop 5
  if (any(maxloc(v, mask=[.true., .true., .true., .false.], back=.true.) /= 3)) error stop 6
  if (any(minloc(x, mask=x > 1, back=.true.) /= 0)) error stop 7
  cube = 1; corner = .false.; corner(2, 1, 2) = .true.
  if (any([findloc(cube, 1, dim=1, mask=corner)] /= [0, 0, 2, 0])) error stop 8
  n = 2
  single = reshape([(cmplx(i, 2*i), i = 1, 12)], [4, 3])
  double = single(:n, :)
  if (maxval(abs(double - single(:n, :))) /= 0 .or. minval(-abs(single(:n, :) - double)) /= 0) error stop 9
  if (maxval(real(double), mask=double == single(:n, :)) /= 10) error stop 10
  if (any(maxloc(abs(2*double(1, :) - single(1, :))) /= 3)) error stop 11
  if (maxval(aimag(1d0*single)) /= 24) error stop 12
  square = 1
  square = matmul(square(:, 40:1:-1), square)
  if (any(square /= 40)) error stop 13
  print '(a)', 'PASS'
end program
