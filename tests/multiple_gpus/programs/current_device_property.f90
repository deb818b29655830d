! With acc_device_current, a query ignores its device number. Queries create no context.
program main
  use openacc
  implicit none
  character(40) :: name
  if (acc_get_num_devices(acc_device_nvidia) /= 3) error stop 1
  if (acc_get_device_num(acc_device_nvidia) /= 0) error stop 2
  call acc_set_device_num(1, acc_device_nvidia)
  call acc_get_property_string(0, acc_device_current, acc_property_name, name)
  if (name /= 'mock 1') error stop 3
  call acc_get_property_string(2, acc_device_nvidia, acc_property_name, name)
  if (name /= 'mock 2') error stop 4
  if (acc_get_property(0, acc_device_current, acc_property_memory) /= 2_8**35) error stop 5
  if (acc_get_property(0, acc_device_current, acc_property_free_memory) /= 2_8**35) error stop 6
end program
