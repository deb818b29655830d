! flags: -acc
! expect: fault F0752 selected
! The host cannot know the shape that `pack` gives, and device code cannot reallocate the host's array.
program main
  integer :: a(100)
  integer, allocatable :: selected(:)
  a = 1
  allocate(selected(10))
  !$acc kernels
  selected = pack(a, a > 0)  ! <-- here
  !$acc end kernels
  print *, size(selected)
end program
