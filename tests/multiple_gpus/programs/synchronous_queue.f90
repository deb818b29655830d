! async(-1) and async(-2) are synchronous, and acc_async_noval is not.
program main
  use openacc
  implicit none
  real :: values(100)
  integer :: queues(4) = [-1, -2, acc_async_sync, acc_async_noval]
  integer :: index, i
  !$acc enter data create(values)
  do index = 1, 4
    !$acc parallel loop present(values) async(queues(index))
    do i = 1, 100
      values(i) = i
    end do
  end do
end program
