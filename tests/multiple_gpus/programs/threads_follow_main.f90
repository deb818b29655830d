! A thread uses the main thread's device until it selects one itself.
program main
  use openacc
  use omp_lib
  implicit none
  integer :: device
  do device = 1, 2
    call acc_set_device_num(device, acc_device_nvidia)
    !$omp parallel num_threads(2)
    call run_region(device)
    !$omp end parallel
  end do
  !$omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) call acc_set_device_num(1, acc_device_nvidia)
  call run_region(2 - omp_get_thread_num())
  !$omp end parallel
contains
  subroutine run_region(expected_device)
    integer, intent(in) :: expected_device
    integer :: i
    real, allocatable :: values(:)
    allocate(values(100))
    !$acc parallel loop
    do i = 1, 100
      values(i) = i
    end do
    if (acc_get_device_num(acc_device_nvidia) /= expected_device) error stop 1
  end subroutine
end program
