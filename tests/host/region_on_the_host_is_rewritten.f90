! flags: -acc
! expect: pass
! A compute construct gives the same results on the host as on the device, where gfortran would miscompile its statements.
program main
  implicit none
  integer :: d(5), x(3, 2), found(2), i, iteration
  complex(4) :: single(4)
  complex(8) :: double(4)
  real(8) :: difference
  single = [(cmplx(i, 1), i = 1, 4)]
  double = single
  x = 1
  do iteration = 1, 2
    d = [1, 2, 3, 4, 5]
    associate (left => d(:4), right => d(2:))
      !$acc kernels if(iteration == 1)
      right = left
      found = maxloc(x, dim=1, kind=8)
      difference = maxval(abs(double - single))
      !$acc end kernels
    end associate
    if (any(d /= [1, 1, 2, 3, 4]) .or. any(found /= 1) .or. difference /= 0) error stop 1
    !$acc serial if(iteration == 1) copy(d)
    associate (left => d(:4), right => d(2:))
      do 10 i = 1, 2
10    right = left
    end associate
    !$acc end serial
    if (any(d /= [1, 1, 1, 1, 2])) error stop 2
  end do
  print '(a)', 'PASS'
end program
