! flags: -stdpar=gpu
! expect: pass
! A pointer that each iteration associates before using it is private.
program main
  implicit none
  integer, allocatable, target :: a(:, :)
  integer, pointer :: column(:)
  integer :: j
  allocate(a(4, 500), source=1)
  do concurrent (j=1:500)
    column => a(:, j)
    column(2) = j
  end do
  if (sum(a) == 1500 + 500*501/2) print '(a)', 'PASS'
end program
