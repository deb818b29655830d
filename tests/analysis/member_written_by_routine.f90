! flags: -acc
! expect: pass
! A member is copied out if the region passes its parent to a routine that may store to it.
module tables
  type table_type
    integer, allocatable :: v(:)
  contains
    procedure :: put
  end type
contains
  subroutine put(table, i)
    !$acc routine seq
    class(table_type), intent(inout) :: table
    integer, intent(in) :: i
    table%v(i) = i
  end subroutine
end module
program main
  use tables
  type(table_type) :: table
  integer :: twice(100), i
  allocate(table%v(100), source=0)
  !$acc parallel loop
  do i = 1, 100
    call table%put(i)
    twice(i) = 2*table%v(i)
  end do
  print *, sum(table%v), sum(twice)
  if (sum(table%v) == 5050) print '(a)', 'PASS'
end program
