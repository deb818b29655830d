! flags: -acc
! expect: pass
! acc_async_sync is -1, as programs for NVIDIA's compilers assume, and acc_async_noval is another value. The -2 that
! other headers have for acc_async_sync is synchronous too.
program main
  use openacc
  implicit none
  if (acc_async_sync /= -1) error stop 1
  if (acc_get_cuda_stream(acc_async_noval) == acc_get_cuda_stream(acc_async_sync)) error stop 2
  if (acc_get_cuda_stream(-2) /= acc_get_cuda_stream(acc_async_sync)) error stop 3
  if (acc_wait_any(2, [-1, -2]) /= -1) error stop 4
  call acc_set_default_async(-2)
  if (acc_get_default_async() /= acc_async_sync) error stop 5
  print '(a)', 'PASS'
end program
