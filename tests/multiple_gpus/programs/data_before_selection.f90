! Neither declared data nor a managed allocation keeps the program from selecting another device.
module state
  real :: table(100)
  !$acc declare create(table)
end module

program main
  use openacc
  use state
  implicit none
  real, allocatable :: values(:)
  integer :: i
  allocate(values(100))
  call acc_set_device_num(2, acc_device_nvidia)
  !$acc parallel loop async(1)
  do i = 1, 100
    values(i) = table(i)
  end do
  deallocate(values)
end program
