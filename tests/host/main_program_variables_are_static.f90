! flags: -mp
! also: -Mrecursive
! expect: pass
! A main program's variables are implicitly saved, so no option puts them on the stack.
program main
  type grid
    real :: cells(4000000)
  end type
  real :: w(4000000), first(4000000), second(4000000), in_common(20000), beside_common(20000), saved(20000), row(10000)
  dimension v(4000000)
  type(grid) :: g
  character(16000000) :: text
  equivalence (first, second), (in_common, beside_common)
  common /shared/ in_common
  save saved
  call random_number(w)
  call random_number(v)
  call random_number(first)
  call random_number(g%cells)
  write (text, *) 'x'
  in_common = 1
  saved = 0
  !$omp parallel do private(row)
  do i = 1, 8
    row = i
    saved(i) = sum(row)
  end do
  if (any(beside_common /= 1) .or. sum(saved) /= 360000 .or. len_trim(text) /= 2) error stop 1
  if (max(maxval(w), maxval(v), maxval(second), maxval(g%cells)) < 1) print '(a)', 'PASS'
end program
