! flags: -acc -mp -gpu=nocheck
! expect: pass
! Threads map and unmap the rows of one array at the same time. The buffer's padding has room for every row, so none
! moves it; under -gpu=check there is no padding.
module rows
  implicit none
contains
  subroutine increment(x)
    integer :: x(:), i
    !$acc parallel loop
    do i = 1, size(x)
      x(i) = x(i) + 1
    end do
  end subroutine
end module

program main
  use rows
  implicit none
  integer :: grid(4, 5000), row, step
  grid = 0
  !$omp parallel do num_threads(4) private(step)
  do row = 1, 4
    do step = 1, 100*row
      call increment(grid(row, :))
    end do
  end do
  if (all(grid == spread([100, 200, 300, 400], 2, 5000))) print '(a)', 'PASS'
end program
