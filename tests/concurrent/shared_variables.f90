! flags: -stdpar=gpu
! also: -gpu=cputhreads
! env: FORTLIFT_CHECK_IGNORE=F0970:table,F0971:table
! expect: pass
! Variables without a locality clause follow Fortran's rules: one iteration may define one for use after the loop, and
! several may if each defines it before using it.
module checks
  implicit none
  type :: pair
    integer :: low, high
  end type
contains
  pure subroutine note_negative(value, index, found)
    integer, intent(in) :: value, index
    integer, intent(inout) :: found
    if (value < 0) found = index
  end subroutine
end module

program main
  use checks
  implicit none
  integer, parameter :: n = 3000
  integer :: a(n), b(n), expected(n), work(8), window(n + 2), table(4), slot(n), i, j, k, found, counter, t
  type(pair) :: both
  a = [(i, i=1, n)]
  a(1234) = -1

  found = 0
  do concurrent (i=1:n)
    call note_negative(a(i), i, found)
  end do
  if (found /= 1234) error stop 1

  counter = 20
  do concurrent (i=1:n)
    if (i == 77) counter = 2*counter + 1
  end do
  if (counter /= 41) error stop 2

  do concurrent (i=1:n)
    if (a(i) < 0) then
      do j = 1, 10
        if (j*j > 20) exit
      end do
    end if
  end do
  if (j /= 5) error stop 3

  t = 9
  do concurrent (i=1:n)
    do k = 1, a(i) - 2*n
      t = k
    end do
    b(i) = t
  end do
  if (any(b /= 9)) error stop 4

  do concurrent (i=1:n)
    work(1:4) = a(i)
    b(i) = sum(work(:4))
  end do
  if (any(b /= 4*a)) error stop 5

  do concurrent (i=1:n)
    both%low = a(i)
    both%high = i
    b(i) = both%high - both%low
  end do
  if (count(b /= 0) /= 1) error stop 6

  do concurrent (i=1:n)
    window(i:i + 2) = a(i)
    b(i) = sum(window(i:i + 2))
  end do
  if (any(b /= 3*a)) error stop 7

  slot = [(mod(i, 4) + 1, i=1, n)]
  do concurrent (i=1:n)
    table(slot(i)) = a(i)
    b(i) = table(mod(i, 4) + 1)
  end do
  if (any(b /= a)) error stop 8

  expected = [((i + 10*j, i=1, 4), j=1, n/4)]
  do concurrent (j=1:n/4, i=1:4)
    table(i) = i + 10*j
    b(4*(j - 1) + i) = table(i)
  end do
  if (any(b /= expected)) error stop 9
  print '(a)', 'PASS'
end program
