! An allocation before the first region is on the device that ACC_DEVICE_NUM names.
program main
  use openacc
  implicit none
  real, allocatable :: values(:)
  integer :: i
  allocate(values(100))
  !$acc parallel loop
  do i = 1, 100
    values(i) = i
  end do
  print '(a, i0)', 'device number ', acc_get_device_num(acc_device_nvidia)
end program
