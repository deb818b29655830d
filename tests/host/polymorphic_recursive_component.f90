! expect: error crashes next
! gfortran 12 crashes on this type without a location, so the error names the component.
module items
  type item
    class(item), allocatable :: next  ! <-- here
  end type
end module

program main
  use items
  type(item) :: first
  allocate (first%next)
end program
