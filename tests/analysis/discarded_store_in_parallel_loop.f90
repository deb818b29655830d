! flags: -acc
! expect: warning found firstprivate
! A store to an implicitly firstprivate scalar gets a warning if the host reads the scalar afterwards.
program main
  integer :: a(1000), i
  logical :: found
  a = 0; a(500) = 1
  found = .false.
  !$acc parallel loop
  do i = 1, 1000
    if (a(i) > 0) found = .true.  ! <-- here
  end do
  if (.not. found) print '(a)', 'PASS'
end program
