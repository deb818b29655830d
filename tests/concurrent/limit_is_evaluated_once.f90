! flags: -stdpar=gpu
! expect: pass
! The limits are evaluated before any iteration, so the body may redefine the element that gave one.
program main
  implicit none
  integer :: queue(0:9), i
  queue = 1
  queue(0) = 5
  do concurrent (i=0:queue(0))
    queue(i) = 0
  end do
  if (sum(queue) /= 4) then
    print *, 'expected a sum of 4, got', sum(queue)
    stop 1
  end if
  print '(a)', 'PASS'
end program
