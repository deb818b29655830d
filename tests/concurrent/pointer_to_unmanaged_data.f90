! flags: -stdpar=gpu
! expect: pass
! Under -gpu=managed, a pointer's target is mapped unless it is in managed memory.
program main
  implicit none
  type :: view
    integer, pointer :: values(:)
  end type
  type(view), allocatable :: object
  integer, target :: fixed(9)
  integer, allocatable, target :: managed(:)
  integer, pointer :: source(:), other(:)
  integer :: i
  fixed = [(i, i=1, 9)]
  allocate(managed(4), source=10)
  allocate(object)
  source => fixed(5:8)
  other => managed
  object%values => fixed(1:4)
  do concurrent (i=1:4)
    other(i) = other(i) + source(i)
    object%values(i) = 0
  end do
  if (sum(managed) == 66 .and. sum(fixed) == 35) print '(a)', 'PASS'
end program
