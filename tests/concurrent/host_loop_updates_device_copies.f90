! flags: -stdpar=gpu -gpu=nomanaged
! env: FORTLIFT_CHECK_IGNORE=F0972:totals
! expect: warning host
! A loop that has to run on the host reads and updates the device's copies of mapped data.
program main
  implicit none
  type :: row
    integer, allocatable :: values(:)
  end type
  type(row) :: rows(3)
  integer :: sizes(3), totals(3), j
  sizes = 0
  !$acc data copyin(sizes) copyout(totals)
  do concurrent (j=1:3)
    sizes(j) = j + 1
  end do
  do concurrent (j=1:3)
    allocate(rows(j)%values(sizes(j)), source=j)  ! <-- here
    totals(j) = sum(rows(j)%values)
  end do
  !$acc end data
  if (all(totals == [2, 6, 12]) .and. size(rows(3)%values) == 4) print '(a)', 'PASS'
end program
