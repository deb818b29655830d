! levels: -O0 -O2
! expect: pass
! A procedure can change, reallocate and free the allocatable components of a `value` dummy without changing the caller's.
module vectors
  type vector
    integer, allocatable :: items(:)
    character(:), allocatable :: name
  end type
contains
  integer function consume(v, mode)
    type(vector), value :: v
    integer, intent(in) :: mode
    v%items = 2*v%items
    consume = sum(v%items)
    if (mode == 1) return
    v%items = [v%items, 100]
    deallocate (v%name)
    consume = sum(v%items)
  end function
end module
program main
  use vectors
  type(vector) :: v
  v = vector([1, 2], 'kept')
  if (consume(v, 1) /= 6 .or. consume(v, 2) /= 106) error stop 1
  if (all(v%items == [1, 2]) .and. v%name == 'kept') print '(a)', 'PASS'
end program
