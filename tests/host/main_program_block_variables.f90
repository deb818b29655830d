! flags: -mp
! expect: pass
! A large array in a main program's `block` does not go on the stack, unless each thread needs its own.
program main
  use omp_lib
  implicit none
  integer :: i, error_count
  error_count = 0
  !$omp parallel num_threads(2) reduction(+:error_count)
  continue
  block
    integer, volatile :: own(10000)
    own = omp_get_thread_num()
    !$omp barrier
    error_count = count(own /= omp_get_thread_num())
  end block
  !$omp end parallel
  !$omp parallel do num_threads(2) reduction(+:error_count)
  do i = 1, 200
    block
      integer, volatile :: own(10000)
      own = i
      error_count = error_count + count(own /= i)
    end block
  end do
  do i = 1, 2
    block
      real :: large(3000, 2000), automatic(i)
      call random_number(large)
      automatic = maxval(large)
      error_count = error_count + count(automatic > 1)
    end block
  end do
  if (error_count == 0) print '(a)', 'PASS'
end program
