! flags: -acc
! also: -gpu=managed
! expect: pass
! An assignment in a region allocates its target, whether that is shared, a component, private or local to a block.
program main
  implicit none
  type :: box
    integer, allocatable :: values(:)
  end type
  type(box) :: object
  integer :: a(0:99), matrix(20, 30), sums(30), j, step, n
  integer, allocatable :: copy(:), skipped(:), transposed(:, :), rows(:), scalar, work(:), repeated(:), seeded(:)
  logical :: is_enabled
  a = 1
  matrix = 2
  n = 10
  is_enabled = command_argument_count() > 0
  !$acc kernels
  copy = a
  object%values = copy(1:n) + 1
  if (is_enabled) skipped = a
  transposed = transpose(matrix)
  rows = sum(matrix, dim=2)
  scalar = 5
  do step = 1, n
    repeated = step*a
  end do
  !$acc end kernels
  if (lbound(copy, 1) /= 0 .or. sum(copy) /= 100 .or. sum(object%values) /= 20 .or. allocated(skipped)) error stop 1
  if (any(shape(transposed) /= [30, 20]) .or. sum(transposed) /= 1200 .or. sum(rows) /= 1200) error stop 2
  if (scalar /= 5 .or. sum(repeated) /= 1000) error stop 3

  !$acc parallel loop private(work)
  do j = 1, 30
    work = matrix(1:mod(j, 20) + 1, j)*j
    sums(j) = sum(work)
  end do
  if (any(sums /= [(2*j*(mod(j, 20) + 1), j=1, 30)]) .or. allocated(work)) error stop 4

  !$acc parallel loop
  do j = 1, 30
    block
      integer, allocatable :: column(:)
      column = matrix(:, j) + j
      sums(j) = sum(column)
    end block
  end do
  if (any(sums /= [(20*(2 + j), j=1, 30)])) error stop 5

  seeded = [1, 2, 3]
  !$acc serial firstprivate(seeded) copyout(sums)
  sums = sum(seeded)
  deallocate(seeded)
  !$acc end serial
  if (any(sums /= 6)) error stop 6
  print '(a)', 'PASS'
end program
