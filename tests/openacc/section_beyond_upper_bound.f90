! flags: -acc
! expect: fault F0934 10000000 1:100
! A section that ends beyond its array stops the program at the directive.
program main
  integer, allocatable :: a(:)
  integer :: n, i
  n = 100
  allocate(a(n), source=0)
  !$acc parallel loop copy(a(1:100000*n)) ! <-- here
  do i = 1, n
    a(i) = i
  end do
  print *, sum(a)
end program
