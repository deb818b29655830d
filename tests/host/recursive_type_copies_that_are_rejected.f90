! flags: -mp
! expect: error recursive type
! A copy of a recursive type that cannot be completed is an error.
program main
  type node
    integer :: v
    type(node), allocatable :: next
  end type
  type(node) :: a(3), b(3), c
  integer :: i
  forall (i = 1:3) a(i) = b(4 - i)  ! <-- here
  a([1, 3]) = b(2:)  ! <-- here
  where (a%v > 0)
    a = b  ! <-- here
    a%v = 0
  end where
  !$omp parallel firstprivate(c)  ! <-- here
  c%v = 1
  !$omp end parallel
end program
