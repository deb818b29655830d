module unmarked
  implicit none
  integer :: call_count = 0
contains
  integer function square(x)
    integer, intent(in) :: x
    square = x*x
  end function

  ! These three stay host procedures.
  subroutine write_scratch_file(x)
    integer, intent(in) :: x
    open(10, status='scratch')
    write(10, *) x
    close(10)
    call_count = call_count + 1
  end subroutine

  subroutine write_square(x)
    integer, intent(in) :: x
    call write_scratch_file(square(x))
  end subroutine

  subroutine fill(values)
    integer :: values(4), i
    !$acc parallel loop
    do i = 1, 4
      values(i) = square(i)
    end do
  end subroutine
end module

subroutine increment(x)
  integer :: x
  x = x + 1
end subroutine

integer function twice(x)
  integer :: x
  twice = 2*x
end function

integer function negate(x)
  integer :: x
  negate = -x
end function
