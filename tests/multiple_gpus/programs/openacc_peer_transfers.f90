! acc_memcpy_d2d waits for both devices, and a queue can wait for a queue of another device.
program main
  use openacc
  implicit none
  real :: values(100)
  integer :: device, i
  do device = 0, 1
    call acc_set_device_num(device, acc_device_nvidia)
    !$acc enter data create(values)
    !$acc parallel loop present(values) async(1)
    do i = 1, 100
      values(i) = i
    end do
  end do
  !$acc wait(devnum: 0: 1) async(2)
  call acc_memcpy_d2d(values, values, 400, 1, 0)
  if (acc_get_device_num(acc_device_nvidia) /= 1) error stop 1
end program
