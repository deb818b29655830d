! flags: -acc
! levels: -O0 -O3
! expect: pass
! Each way of releasing host memory ends its mappings, and a later `exit data` does nothing.
module lifetimes
  use openacc
  use iso_c_binding
  implicit none
  type :: series
    integer :: header(10)
    integer, allocatable :: values(:)
  end type
contains
  subroutine map_array(a)
    integer :: a(:)
    !$acc enter data copyin(a)
  end subroutine

  integer function sum_on_device(a) result(total)
    integer :: a(:), i
    total = 0
    !$acc parallel loop reduction(+: total)
    do i = 1, size(a)
      total = total + a(i)
    end do
  end function

  ! Leaves a local, an automatic and an allocatable array mapped.
  subroutine leak_locals(n, value)
    integer :: n, value
    integer :: fixed(20), automatic(n)
    integer, allocatable :: dynamic(:)
    fixed = value
    automatic = value
    allocate (dynamic(n), source=value)
    call map_array(fixed)
    call map_array(automatic)
    call map_array(dynamic(2:))
    if (sum_on_device(fixed) + sum_on_device(automatic) + sum_on_device(dynamic(2:)) /= value*(19 + 2*n)) error stop 1
  end subroutine

  ! gfortran makes an array of this size static.
  subroutine leak_large_local(value)
    integer :: value, large(100000)
    large = value
    !$acc enter data copyin(large)
    if (sum_on_device(large) /= 100000*value) error stop 9
  end subroutine

  subroutine discard(s)
    type(series), intent(out) :: s
  end subroutine

  logical function is_address_present(address)
    type(c_ptr), intent(in) :: address
    is_address_present = acc_is_present(address, 1)
  end function
end module

program main
  use lifetimes
  implicit none
  integer, allocatable, target :: a(:), b(:)
  type(series), allocatable, target :: s
  type(c_ptr) :: first, second
  integer :: i, n

  do i = 1, 3
    call leak_locals(30, i)
    call leak_large_local(i)
  end do

  ! The mapping is at the end of blocks of several sizes.
  do i = 1, 6
    n = 10**i
    allocate (a(n), source=1)
    first = c_loc(a(n))
    !$acc enter data copyin(a(n - 1:))
    !$acc enter data copyin(a(n - 1:))
    deallocate (a)
    if (is_address_present(first)) error stop 2
    !$acc exit data delete(a)
  end do

  a = [1, 2, 3]
  first = c_loc(a)
  !$acc enter data copyin(a)
  a = [4, 5, 6]
  if (.not. is_address_present(first)) error stop 3
  a = [7, 8]
  if (sum_on_device(a) /= 15) error stop 4

  b = [1, 1, 1]
  first = c_loc(a)
  !$acc enter data copyin(a, b)
  call move_alloc(b, a)
  if (is_address_present(first) .or. .not. acc_is_present(a)) error stop 5
  deallocate (a)

  allocate (s)
  s%values = [1, 2]
  first = c_loc(s%header)
  second = c_loc(s%values)
  !$acc enter data copyin(s, s%values)
  call discard(s)
  if (is_address_present(second) .or. .not. is_address_present(first)) error stop 6
  !$acc exit data delete(s%values)
  deallocate (s)
  if (is_address_present(first)) error stop 7

  ! The end of the region copies nothing into the next allocation.
  allocate (a(100), source=1)
  !$acc data copy(a)
  deallocate (a)
  allocate (b(100), source=2)
  !$acc end data
  if (any(b /= 2)) error stop 8
  print '(a)', 'PASS'
end program
