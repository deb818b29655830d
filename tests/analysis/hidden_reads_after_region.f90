! flags: -acc -mp
! expect: pass
! A scalar's last value reaches a declaration, a Cray pointee and an OpenMP clause that read it after the region.
program main
  use omp_lib
  implicit none
  integer :: a(100), length, stored, threads, team_size, pointee, i
  pointer (address, pointee)
  length = 1
  stored = 1
  threads = 1
  address = loc(stored)
  !$acc kernels
  do i = 1, 100
    length = i/2
    stored = i
    threads = i/50
    a(i) = length + stored + threads
  end do
  !$acc end kernels
  !$omp parallel num_threads(threads)
  !$omp single
  team_size = omp_get_num_threads()
  !$omp end single
  !$omp end parallel
  if (get_length() == 50 .and. pointee == 100 .and. team_size == 2) print '(a)', 'PASS'
contains
  integer function get_length()
    character(length) :: text
    get_length = len(text)
  end function
end program
