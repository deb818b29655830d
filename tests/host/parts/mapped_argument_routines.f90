module increments
  implicit none
  type particle
    integer :: x, y
  end type
  type stepper
  contains
    procedure, nopass :: step => increment_contiguous
  end type
  interface increment
    module procedure increment_contiguous, increment_matrix
  end interface
contains
  subroutine increment_contiguous(a)
    integer, contiguous :: a(:)
    integer :: i
    !$acc parallel loop
    do i = 1, size(a)
      a(i) = a(i) + 1
    end do
  end subroutine
  subroutine increment_matrix(a)
    integer, contiguous :: a(:, :)
    !$acc kernels present(a)
    a = a + 1
    !$acc end kernels
  end subroutine
  subroutine increment_assumed(a)
    integer :: a(:)
    !$acc kernels present(a)
    a = a + 1
    !$acc end kernels
  end subroutine
  subroutine increment_particles(a)
    type(particle) :: a(:)
    integer :: i
    !$acc parallel loop present(a)
    do i = 1, size(a)
      a(i)%x = a(i)%x + 1
    end do
  end subroutine
  subroutine increment_real(a)
    real :: a(:)
    !$acc kernels
    a = a + 1
    !$acc end kernels
  end subroutine
  subroutine increment_optional(a)
    integer, contiguous, optional :: a(:)
    if (present(a)) call increment_assumed(a)
  end subroutine
  integer function sum_on_device(a) result(total)
    integer, contiguous, intent(in) :: a(:)
    integer :: i
    total = 0
    !$acc parallel loop reduction(+:total) present(a)
    do i = 1, size(a)
      total = total + a(i)
    end do
  end function
  subroutine mark(labels)
    character(3), contiguous :: labels(:)
    integer :: i
    !$acc parallel loop present(labels)
    do i = 1, size(labels)
      labels(i)(1:1) = 'x'
    end do
  end subroutine
  subroutine map(a)
    integer, contiguous :: a(:)
    !$acc enter data copyin(a)
  end subroutine
end module
subroutine increment_explicit(a, n)
  integer :: a(n)
  !$acc parallel loop async(1)
  do i = 1, n
    a(i) = a(i) + 1
  end do
end subroutine
subroutine negate_on_host(a, n)
  integer :: a(n)
  a = -a
end subroutine
