! also: -stdpar=gpu
! expect: pass
! A type in the header of `do concurrent` or `forall` declares indices that hide the outer variables.
program main
  implicit none
  integer :: a(6, 2), total
  real :: i
  i = 0.5
  total = 0
  outer: do concurrent (integer(8) :: i=1:6, j=1:2, i /= 3) local(total)
    total = kind(i)
    if (j == 2) cycle outer
    a(i, j) = total
  end do outer
  forall (integer :: k=1:6) a(k, 2) = k
  if (i > 0) forall (integer(2) :: k=3:3) a(k, 1) = kind(k)
  forall (integer :: k=1:1)
    a(k, 2) = 10
  end forall
  if (i == 0.5 .and. total == 0 .and. sum(a) == 42 + 30) print '(a)', 'PASS'
end program
