! flags: -acc
! expect: warning F0506
! The host runs a sequential loop of `kernels`, and launches the nests within it. Each result is compared with that
! of the same region on the host. `!>` gives a part of the line's `-Minfo` remark.
program main
  implicit none
  type :: settings
    integer :: steps(2)
  end type
  integer(8) :: on_device(6), on_host(6)
  call solve(3000, .true., on_device)
  call solve(3000, .false., on_host)
  if (any(on_device /= on_host)) then
    print *, on_device, on_host
    error stop 1
  end if
  print '(a)', 'PASS'
contains
  subroutine solve(n, offloads, results)
    integer, intent(in) :: n
    logical, intent(in) :: offloads
    integer(8), intent(out) :: results(6)
    integer :: a(n), b(n), g(n, 6), i, j, t, sweep, change, passes, bias, last
    type(settings) :: plan
    a = [(mod(i * i, 1000), i = 1, n)]
    b = a
    g = spread(a, 2, 6)
    plan%steps = [2, 5]
    bias = 1
    t = -1

    !$acc kernels if(offloads)
    last = 2
    do t = plan%steps(last), 1, -1  ! <-- here !> Sequential loop scheduled on host
      do i = 2, n - 1                       !> gang, vector
        b(i) = mod(a(i - 1) + a(i + 1) + t + bias, 1000)
      end do
      if (t == 3) cycle
      do sweep = 1, min(t, 2)               !> Sequential loop scheduled on host
        a(2:n - 1) = b(2:n - 1) + sweep     !> gang, vector
        b(2:n - 1) = a(:n - 2)
      end do
      bias = mod(bias + a(7), 5)            !> serial kernel
    end do
    !$acc end kernels
    if (offloads .and. t /= -1) error stop 2
    results(1:2) = [sum(a), bias]

    change = 1
    passes = 0
    !$acc kernels if(offloads) async(1)
    do while (change > 0 .and. passes < 50)  !> Sequential loop scheduled on host
      b = a / 2
      change = maxval(a - b)                !> reduction(max:change)
      a = b
      passes = passes + 1
    end do
    do                                      !> Sequential loop scheduled on host
      a = a + 1
      if (a(n) > size(g, 2)) exit
    end do
    !$acc end kernels
    !$acc wait
    results(3:4) = [passes, sum(a)]

    !$acc kernels if(offloads)
    do j = 2, 6                             !> Loop carried dependence of g !> scheduled on host
      do i = 2, n                           !> gang, vector
        g(i, j) = mod(g(i - 1, j - 1) + j, 97)
      end do
    end do
    ! The host cannot make this jump, so one gang runs the nest.
    outer: do j = 2, 6
      do i = 2, n                           !> loop vector
        g(i, j) = g(i, j) + g(i - 1, j - 1)
      end do
      do t = 1, 2
        if (j + t == 6) exit outer
      end do
    end do outer
    !$acc end kernels
    results(5:6) = [sum(g), g(n, 4)]
  end subroutine
end program
