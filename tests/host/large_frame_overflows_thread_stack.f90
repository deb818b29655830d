! flags: -mp
! levels: -O0 -O3
! env: OMP_STACKSIZE=2M
! expect: fault stack overflow OMP_STACKSIZE
! A frame that does not fit on its thread's stack is reported at its procedure. One that fits gets its arguments intact.
real function add_small(a, b, c)
  real, value :: a, b
  real :: work(200000)
  call random_number(work)
  add_small = a + b + c + int(work(1))
end function
subroutine use_large  ! <-- here
  real :: work(1000000)
  call random_number(work)
end subroutine
program main
  interface
    real function add_small(a, b, c)
      real, value :: a, b
    end function
  end interface
  !$omp parallel num_threads(2)
  if (add_small(1.0, 2.0, 3.0) /= 6) error stop 1
  call use_large
  !$omp end parallel
end program
