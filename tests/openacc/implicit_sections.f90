! flags: -acc -gpu=implicitsections
! expect: pass
! With -gpu=implicitsections, the element a(n) in a data clause means the section a(:n).
program main
  use openacc
  implicit none
  integer, parameter :: n = 8
  type :: series
    integer, allocatable :: values(:)
  end type
  integer :: a(n), grid(0:3, 4), i
  type(series) :: all_series(2)
  a = 0
  !$acc data create(a)
  !$acc parallel loop
  do i = 1, n
    a(i) = i
  end do
  !$acc update self(a(n))
  !$acc end data
  if (any(a /= [(i, i=1, n)])) error stop 1

  !$acc kernels copy(a(n - 2))
  do i = 1, n - 2
    a(i) = -a(i)
  end do
  !$acc end kernels
  if (any(a /= [-1, -2, -3, -4, -5, -6, 7, 8])) error stop 2

  grid = 1
  allocate (all_series(2)%values(5), source=1)
  !$acc enter data copyin(grid(3, 2), all_series(2)%values(4))
  if (.not. acc_is_present(grid(:, 1:2)) .or. acc_is_present(grid(:, 3))) error stop 3
  if (.not. acc_is_present(all_series(2)%values(:4)) .or. acc_is_present(all_series(2)%values(5:))) error stop 4
  !$acc exit data delete(grid(3, 2), all_series(2)%values(4))
  if (acc_is_present(grid(:, 1))) error stop 5
  print '(a)', 'PASS'
end program
