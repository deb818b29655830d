! flags: -acc
! expect: warning F0506
! Data clauses, private scalars, reductions and levels that `parallel` and `serial` leave unsaid.
module parts
  implicit none
  type field
    integer :: n
    integer, allocatable :: values(:), unused(:)
  end type
contains
  subroutine shift(x, y, n)
    integer :: n, x(*), y(2, 0:*), i
    !$acc parallel loop                             !> implicit copyin(x(:)) !> implicit copy(y(:,:))
    do i = 1, n
      y(2, i - 1) = x(i) + x(i + 1)
    end do
  end subroutine

  subroutine double(row)                            !> acc routine vector
    !$acc routine vector
    integer :: row(:), i
    !$acc loop
    do i = 1, size(row)                             !> loop vector
      row(i) = 2*row(i)
    end do
  end subroutine

  subroutine square(from, to)                       !> implicit acc routine seq
    integer :: from, to
    to = from*from
  end subroutine
end module

program main
  use parts
  implicit none
  integer, parameter :: n = 200, m = 30
  integer :: a(n + 1), b(n), pairs(2, n), g(n, m), i, j, t, total, kept, most
  type(field) :: f
  a = [(i, i = 1, n + 1)]
  total = 1
  most = 0
  t = -1
  !$acc parallel loop                               !> implicit copy(b(:),total,most) !> implicit copyin(a(:))
  do i = 1, n                                       !> gang, vector !> implicit reduction(max:most)
    call square(a(i), t)  ! <-- here
    b(i) = t
    total = total + a(i)
    if (t > most) most = t
  end do
  if (t /= -1 .or. total /= 1 + n*(n + 1)/2 .or. most /= n*n .or. any(b /= a(:n)**2)) error stop 1

  !$acc parallel loop
  do i = 1, n                                       !> collapse(2) !> interchanged
    do j = 1, m
      g(i, j) = i + j
    end do
  end do
  !$acc parallel loop
  do j = 1, m                                       !> loop gang !
    call double(g(:, j))
  end do
  !$acc parallel loop collapse(force: 2)
  do j = 1, m                                       !> loop gang !
    t = 0
    do i = j, n                                     !> loop vector !> reduction(+:t)
      t = t + g(i, j)
    end do
    b(j) = t
  end do
  if (any(b(:m) /= [(sum([(2*(i + j), i = j, n)]), j = 1, m)])) error stop 2

  ! The second loop needs all of the first.
  !$acc parallel
  do i = 1, n                                       !> gang, vector
    b(i) = i
  end do
  do i = 1, n                                       !> gang, vector
    a(i) = b(n + 1 - i)
  end do
  !$acc end parallel
  if (any(a(:n) /= b(n:1:-1))) error stop 3

  kept = 0
  !$acc data copy(kept)
  !$acc serial
  kept = kept + 4
  t = 99  ! <-- here
  !$acc end serial
  !$acc parallel loop
  do i = 1, n
    a(i) = kept
  end do
  !$acc parallel loop
  do i = 1, n, 3
    kept = 2*i
    b(i) = kept
  end do
  !$acc end data
  if (any(a(:n) /= 4) .or. kept /= 2*199 .or. t == 99) error stop 4

  f%n = n
  allocate(f%values(n))
  !$acc parallel loop                               !> implicit copyin(f) !> implicit copy(f%values(:))
  do i = 1, f%n
    f%values(i) = f%n - i
  end do
  if (any(f%values /= [(n - i, i = 1, n)])) error stop 5

  a = [(i, i = 1, n + 1)]
  pairs = 0
  call shift(a, pairs, n)
  if (any(pairs(2, :) /= 2*a(:n) + 1) .or. any(pairs(1, :) /= 0)) error stop 6
  print '(a)', 'PASS'
end program
