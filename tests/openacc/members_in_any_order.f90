! flags: -acc
! levels: -O0 -O3
! expect: pass
! env: FORTLIFT_CHECK_IGNORE=F0977
! A member is attached whenever both it and its parent are present, at any depth and in any order of mapping.
module meshes
  implicit none
  type :: cell
    integer, allocatable :: values(:)
  end type
  type :: mesh
    type(cell), allocatable :: cells(:)
  end type
contains
  integer function sum_cells(m)
    !$acc routine seq
    type(mesh), intent(in) :: m
    integer :: j
    sum_cells = 0
    do j = 1, size(m%cells)
      if (allocated(m%cells(j)%values)) sum_cells = sum_cells + sum(m%cells(j)%values)
    end do
  end function

  integer function sum_on_device(m) result(total)
    type(mesh), intent(in) :: m
    !$acc serial copyin(m) copyout(total)
    total = sum_cells(m)
    !$acc end serial
  end function
end module

program main
  use meshes
  implicit none
  type(mesh) :: m
  integer :: j
  allocate (m%cells(3))
  do j = 1, 3
    allocate (m%cells(j)%values(j), source=j)
    !$acc enter data copyin(m%cells(j)%values)
    m%cells(j)%values = 0
  end do
  !$acc enter data copyin(m%cells)
  ! Each call maps the parent again.
  if (sum_on_device(m) /= 14) error stop 1
  if (sum_on_device(m) /= 14) error stop 2
  !$acc enter data create(m)
  if (sum_on_device(m) /= 14) error stop 3

  ! The middle level leaves and returns, and the host's descriptors stay valid.
  !$acc exit data copyout(m%cells)
  if (any(m%cells(3)%values /= 0)) error stop 4
  !$acc enter data copyin(m%cells)
  if (sum_on_device(m) /= 14) error stop 5

  ! A member is reallocated with no `exit data`.
  deallocate (m%cells(2)%values)
  !$acc update device(m%cells)
  if (sum_on_device(m) /= 10) error stop 6
  allocate (m%cells(2)%values(2), source=50)
  !$acc enter data copyin(m%cells(2)%values)
  if (sum_on_device(m) /= 110) error stop 7
  m%cells(2)%values = [1, 1, 1, 1, 1, 1, 1, 1, 1, 1]
  !$acc enter data copyin(m%cells(2)%values)
  if (sum_on_device(m) /= 20) error stop 8
  print '(a)', 'PASS'
end program
