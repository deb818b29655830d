! flags: -acc=routineseq
! with: parts/unmarked_procedures.f90
! expect: pass
! Under -acc=routineseq a region calls procedures of another file that have no routine directive.
program main
  use unmarked
  implicit none
  interface
    integer function negate(x)
      integer :: x
    end function
  end interface
  integer :: values(4), i
  integer :: twice
  call fill(values)
  !$acc parallel loop
  do i = 1, 4
    values(i) = values(i) + square(i) + twice(i) + negate(i)
    call increment(values(i))
  end do
  call write_square(2)
  if (all(values == [4, 11, 22, 37]) .and. call_count == 1) print '(a)', 'PASS'
end program
