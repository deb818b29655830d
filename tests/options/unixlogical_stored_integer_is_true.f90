! flags: -Munixlogical
! levels: -O0 -O2
! expect: pass
! Under -Munixlogical a logical that holds any nonzero integer is true in every operation.
program main
  implicit none
  integer :: two, status, statuses(2)
  logical :: flag, alias, aliases(2)
  logical(1) :: small
  equivalence (status, alias), (statuses, aliases)
  two = 2 + command_argument_count()
  flag = transfer(two, flag)
  if (.not. flag) error stop 1
  flag = transfer(2, flag)
  if (count([flag]) /= 1) error stop 2
  if (count(.not. transfer([two, 0, -1], [flag])) /= 1) error stop 3
  if (transfer(transfer(two, flag), two) /= 2) error stop 4
  status = two
  small = .true.
  if (.not. alias) error stop 5
  if (.not. (alias .and. small)) error stop 6
  if (alias .neqv. .true.) error stop 7
  if (alias /= flag) error stop 8
  statuses = [two, 0]
  if (any((.not. aliases) .neqv. [.false., .true.])) error stop 9
  call check_true(two)
  print '(a)', 'PASS'
end program

subroutine check_true(flag)
  logical :: flag
  if (.not. flag) error stop 10
end subroutine
