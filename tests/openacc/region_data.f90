! flags: -acc
! levels: -O0 -O3
! expect: warning F0506
! env: FORTLIFT_CHECK_IGNORE=F0977:weights,F0978:a,F0978:m%cells(j)%v
! What kernels see of mapped data: pieces, members, declared variables, and regions that stay on the host.
module tables
  implicit none
  real :: scale = 2, linked(8)
  real, allocatable :: weights(:)
  !$acc declare create(scale, weights) link(linked)
  type cell
    real, allocatable :: v(:)
  end type
  type mesh
    integer :: n
    type(cell), allocatable :: cells(:)
  end type
contains
  real function weighted(i)
    !$acc routine seq
    integer, value :: i
    weighted = scale*weights(i) + linked(i)
  end function

  subroutine doubled(a, n, extra)
    integer :: n, i
    real :: a(*)
    real, optional :: extra(n)
    !$acc parallel loop present(a) copyin(extra)
    do i = 1, n
      a(i) = 2*a(i)
      if (present(extra)) a(i) = a(i) + extra(i)
    end do
  end subroutine
end module

program main
  use tables
  use openacc
  implicit none
  real :: a(8), t
  type(mesh) :: m
  integer :: i, j, pass
  logical :: on_host

  do pass = 1, 2
    allocate(weights(pass:8), source=real(pass))
    linked = 10*pass
    !$acc update device(weights)
    weights = -1
    a = 0
    !$acc parallel loop copyin(linked(3:6)) copy(a(3:6))
    do i = 3, 6
      a(i) = weighted(i)
    end do
    if (any(a /= 12*pass*[0, 0, 1, 1, 1, 1, 0, 0])) error stop 1
    deallocate(weights)
  end do

  a = 1
  !$acc enter data copyin(a(1:2), a(5:8))
  !$acc parallel loop present(a(5:8)) async(1)
  do i = 5, 8
    a(i) = i
  end do
  !$acc wait
  call doubled(a, 2)
  call doubled(a(5), 2, [1.0, 2.0])
  if (any(a /= 1)) error stop 2
  !$acc exit data copyout(a(1:2), a(5:8))
  if (any(a /= [2, 2, 1, 1, 11, 14, 7, 8])) error stop 3

  m%n = 3
  allocate(m%cells(3))
  !$acc enter data copyin(m, m%cells)
  do j = 1, 3
    allocate(m%cells(j)%v(j), source=1.0)
    !$acc enter data copyin(m%cells(j)%v)
  end do
  !$acc parallel loop gang present(m)
  do j = 1, m%n
    !$acc loop vector
    do i = 1, size(m%cells(j)%v)
      m%cells(j)%v(i) = m%cells(j)%v(i) + 10*j + i
    end do
  end do
  !$acc update self(m%cells, m%cells(3)%v)
  if (any(m%cells(3)%v /= [32, 33, 34]) .or. any(m%cells(2)%v /= 1)) error stop 4

  a = 0
  t = 5
  !$acc data copyin(a)
  do pass = 1, 3
    !$acc serial if(pass /= 1) self(pass == 2) copyout(on_host)
    t = t + 1  ! <-- here
    a(pass) = t
    on_host = acc_on_device(acc_device_host)
    !$acc end serial
    if (on_host .neqv. pass < 3) error stop 5
  end do
  !$acc end data
  if (any(a(1:3) /= [6, 6, 0]) .or. t /= 5) error stop 6
  print '(a)', 'PASS'
end program
