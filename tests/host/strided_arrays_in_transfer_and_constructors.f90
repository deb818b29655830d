! levels: -O0 -O2
! expect: pass
! `transfer` and structure constructors read the elements of a strided array, and not the memory that follows its first.
program main
  implicit none
  type cell
    integer :: v, w
  end type
  type box
    integer, allocatable :: values(:)
  end type
  integer, parameter :: expected(3) = [2, 5, 8]
  type(cell), target :: cells(3)
  type(box) :: copy
  integer, pointer :: part(:)
  integer :: matrix(3, 3), i
  character(2) :: words(4) = ['aa', 'bb', 'cc', 'dd']
  matrix = reshape([(i, i=1, 9)], [3, 3])
  cells%v = expected
  cells%w = 0
  part => cells%v
  call check_values(transfer(cells%v, [1]), 1)
  call check_values(transfer(part, [1]), 2)
  copy = box(cells%v)
  call check_values(copy%values, 3)
  copy = box(part)
  call check_values(copy%values, 4)
  associate (row => matrix(2, :), v => cells%v, odd_words => words(1:4:2))
    call check_values(transfer(row, [1]), 5)
    call check_values(transfer(mold=1, source=v, size=3), 6)
    if (transfer(row(1:2), 1_8) /= transfer(expected(1:2), 1_8)) error stop 7
    if (transfer(odd_words, 'wxyz') /= 'aacc') error stop 8
    copy = box(v)
    call check_values(copy%values, 9)
  end associate
  call check_dummy(matrix(2, :))
  print '(a)', 'PASS'
contains
  subroutine check_dummy(dummy)
    integer :: dummy(:)
    associate (alias => dummy)
      call check_values(transfer(alias, [1]), 10)
    end associate
  end subroutine

  subroutine check_values(values, code)
    integer, intent(in) :: values(:), code
    if (size(values) /= size(expected)) error stop code
    if (any(values /= expected)) error stop code
  end subroutine
end program
