! flags: -acc
! expect: pass
! The host infers sections from the values that the region uses, and evaluates nothing that the region would skip.
module kernels
contains
  subroutine fill_to_device_limit(x)
    integer :: x(*), n, i
    n = 2
    !$acc data copyin(n)
    !$acc serial
    n = 5
    !$acc end serial
    !$acc parallel loop
    do i = 1, n
      x(i) = i
    end do
    !$acc end data
  end subroutine

  subroutine fill_blocks(x, n, block_count, limit)
    integer :: x(*), n, block_count, i
    integer, optional :: limit
    !$acc kernels
    x(1) = 9
    if (block_count > 0) then
      do i = 1, n/block_count
        x(i) = 0
      end do
    end if
    if (present(limit)) then
      do i = 1, limit
        x(i) = 0
      end do
    end if
    !$acc end kernels
  end subroutine
end module

program main
  use kernels
  integer :: a(6), b(100), c(100), steps, step, n
  a = 0
  call fill_to_device_limit(a)
  call fill_blocks(a, 6, command_argument_count())
  if (any(a /= [9, 2, 3, 4, 5, 0])) error stop 1
  b = 2
  c = 3
  steps = command_argument_count()
  n = 50 + steps
  !$acc kernels
  do step = 1, steps
    b(:) = b + c(:n)
  end do
  !$acc end kernels
  if (all(b == 2)) print '(a)', 'PASS'
end program
