! OpenACC's runtime library, in both source forms.
!
! An integer argument may be of any kind. Where an address is meant,
! give a c_ptr, a c_devptr, or the data itself. Sizes are in bytes.
!
! Routines share their dummies by `include`, since gfortran 12 loses
! the class of an assumed-rank dummy through `procedure(interface)`.
      integer(4), parameter :: openacc_version = 202211
      integer(4), parameter :: acc_device_kind = 4
      integer(4), parameter :: acc_device_property_kind = 4
      integer(4), parameter :: acc_device_property = 4
      integer(4), parameter :: acc_handle_kind = 8

      integer(4), parameter :: acc_device_current = -1
      integer(4), parameter :: acc_device_none = 0
      integer(4), parameter :: acc_device_default = 1
      integer(4), parameter :: acc_device_host = 2
      integer(4), parameter :: acc_device_not_host = 3
      integer(4), parameter :: acc_device_nvidia = 4
      integer(4), parameter :: acc_device_radeon = 5

      integer(4), parameter :: acc_async_sync = -1
      integer(4), parameter :: acc_async_default = -3
      integer(4), parameter :: acc_async_noval = -4

      integer(4), parameter :: acc_property_memory = 1
      integer(4), parameter :: acc_property_free_memory = 2
      integer(4), parameter :: acc_property_shared_memory_support = 3
      integer(4), parameter :: acc_property_name = 65537
      integer(4), parameter :: acc_property_vendor = 65538
      integer(4), parameter :: acc_property_driver = 65539

      interface acc_get_num_devices
       function fortlift_acc_get_num_devices(dev_type)
        integer(4) :: fortlift_acc_get_num_devices
        class(*), intent(in) :: dev_type
       end function
      end interface

      interface acc_get_device_type
       function fortlift_acc_get_device_type()
        integer(4) :: fortlift_acc_get_device_type
       end function
      end interface
      interface acc_get_device
       procedure fortlift_acc_get_device_type
      end interface

      interface acc_get_device_num
       function fortlift_acc_get_device_num(dev_type)
        integer(4) :: fortlift_acc_get_device_num
        class(*), intent(in) :: dev_type
       end function
      end interface

      interface acc_set_device_type
       subroutine fortlift_acc_set_device_type(dev_type)
        class(*), intent(in) :: dev_type
       end subroutine
      end interface
      interface acc_set_device
       procedure fortlift_acc_set_device_type
      end interface

      interface acc_set_device_num
       subroutine fortlift_acc_set_device_num(dev_num, dev_type)
        class(*), intent(in) :: dev_num, dev_type
       end subroutine
      end interface

      interface acc_get_property
       function fortlift_acc_get_property(dev_num, dev_type, property)
        integer(8) :: fortlift_acc_get_property
        class(*), intent(in) :: dev_num, dev_type, property
       end function
      end interface

      interface acc_get_property_string
       subroutine fortlift_acc_text(dev_num, dev_type, property, string)
        class(*), intent(in) :: dev_num, dev_type, property
        character(len=*), intent(out) :: string
       end subroutine
      end interface

      interface acc_get_memory
       function fortlift_acc_get_memory()
        integer(8) :: fortlift_acc_get_memory
       end function
      end interface

      interface acc_get_free_memory
       function fortlift_acc_get_free_memory()
        integer(8) :: fortlift_acc_get_free_memory
       end function
      end interface

      interface acc_init
       subroutine fortlift_acc_init(dev_type)
        class(*), intent(in) :: dev_type
       end subroutine
      end interface

      interface acc_init_device
       subroutine fortlift_acc_init_device(dev_num, dev_type)
        class(*), intent(in) :: dev_num, dev_type
       end subroutine
      end interface

      interface acc_shutdown
       subroutine fortlift_acc_shutdown(dev_type)
        class(*), intent(in) :: dev_type
       end subroutine
      end interface

      interface acc_shutdown_device
       subroutine fortlift_acc_shutdown_device(dev_num, dev_type)
        class(*), intent(in) :: dev_num, dev_type
       end subroutine
      end interface

      interface acc_on_device
       pure logical(4) function fortlift_acc_on_device(dev_type)
!$acc routine seq
        integer(4), value :: dev_type
       end function
       pure logical(4) function fortlift_acc_on_device_i8(dev_type)
!$acc routine seq
        integer(8), value :: dev_type
       end function
      end interface

      interface acc_async_test
       function fortlift_acc_async_test(wait_arg, dev_num)
        logical(4) :: fortlift_acc_async_test
        class(*), intent(in) :: wait_arg
        class(*), intent(in), optional :: dev_num
       end function
      end interface
      interface acc_async_test_device
       procedure fortlift_acc_async_test
      end interface

      interface acc_async_test_all
       function fortlift_acc_async_test_all(dev_num)
        logical(4) :: fortlift_acc_async_test_all
        class(*), intent(in), optional :: dev_num
       end function
      end interface
      interface acc_async_test_all_device
       procedure fortlift_acc_async_test_all
      end interface

      interface acc_wait
       subroutine fortlift_acc_wait(wait_arg, dev_num)
        class(*), intent(in) :: wait_arg
        class(*), intent(in), optional :: dev_num
       end subroutine
      end interface
      interface acc_wait_device
       procedure fortlift_acc_wait
      end interface
      interface acc_async_wait
       procedure fortlift_acc_wait
      end interface

      interface acc_wait_async
       subroutine fortlift_acc_wait_async(wait_arg, async_arg, dev_num)
        class(*), intent(in) :: wait_arg, async_arg
        class(*), intent(in), optional :: dev_num
       end subroutine
      end interface
      interface acc_wait_device_async
       procedure fortlift_acc_wait_async
      end interface

      interface acc_wait_all
       subroutine fortlift_acc_wait_all(dev_num)
        class(*), intent(in), optional :: dev_num
       end subroutine
      end interface
      interface acc_wait_all_device
       procedure fortlift_acc_wait_all
      end interface
      interface acc_async_wait_all
       procedure fortlift_acc_wait_all
      end interface

      interface acc_wait_all_async
       subroutine fortlift_acc_wait_all_async(async_arg, dev_num)
        class(*), intent(in) :: async_arg
        class(*), intent(in), optional :: dev_num
       end subroutine
      end interface
      interface acc_wait_all_device_async
       procedure fortlift_acc_wait_all_async
      end interface

      interface acc_wait_any
       function fortlift_acc_wait_any(count, wait_arg, dev_num)
        integer(4) :: fortlift_acc_wait_any
        class(*), target :: wait_arg(..)
        class(*), intent(in) :: count
        class(*), intent(in), optional :: dev_num
!dir$ ignore_tkr (d) wait_arg
       end function
      end interface
      interface acc_wait_any_device
       procedure fortlift_acc_wait_any
      end interface

      interface acc_get_default_async
       function fortlift_acc_get_default_async()
        integer(4) :: fortlift_acc_get_default_async
       end function
      end interface

      interface acc_set_default_async
       subroutine fortlift_acc_set_default_async(async_arg)
        class(*), intent(in) :: async_arg
       end subroutine
      end interface

      interface acc_get_cuda_stream
       function fortlift_acc_get_cuda_stream(async_arg)
        integer(8) :: fortlift_acc_get_cuda_stream
        class(*), intent(in) :: async_arg
       end function
      end interface

      interface acc_set_cuda_stream
       subroutine fortlift_acc_set_cuda_stream(async_arg, stream)
        class(*), intent(in) :: async_arg, stream
       end subroutine
      end interface

      interface acc_copyin
       subroutine fortlift_acc_copyin(data_arg, bytes)
        include 'fortlift_acc_data.h'
       end subroutine
      end interface
      interface acc_pcopyin
       procedure fortlift_acc_copyin
      end interface
      interface acc_present_or_copyin
       procedure fortlift_acc_copyin
      end interface

      interface acc_copyin_async
       subroutine fortlift_acc_copyin_q(data_arg, bytes, async_arg)
        include 'fortlift_acc_async.h'
       end subroutine
      end interface

      interface acc_create
       subroutine fortlift_acc_create(data_arg, bytes)
        include 'fortlift_acc_data.h'
       end subroutine
      end interface
      interface acc_pcreate
       procedure fortlift_acc_create
      end interface
      interface acc_present_or_create
       procedure fortlift_acc_create
      end interface

      interface acc_create_async
       subroutine fortlift_acc_create_q(data_arg, bytes, async_arg)
        include 'fortlift_acc_async.h'
       end subroutine
      end interface

      interface acc_copyout
       subroutine fortlift_acc_copyout(data_arg, bytes)
        include 'fortlift_acc_data.h'
       end subroutine
      end interface

      interface acc_copyout_async
       subroutine fortlift_acc_copyout_q(data_arg, bytes, async_arg)
        include 'fortlift_acc_async.h'
       end subroutine
      end interface

      interface acc_copyout_finalize
       subroutine fortlift_acc_copyout_last(data_arg, bytes)
        include 'fortlift_acc_data.h'
       end subroutine
      end interface

      interface acc_copyout_finalize_async
       subroutine fortlift_acc_copyout_last_q(data_arg,bytes,async_arg)
        include 'fortlift_acc_async.h'
       end subroutine
      end interface

      interface acc_delete
       subroutine fortlift_acc_delete(data_arg, bytes)
        include 'fortlift_acc_data.h'
       end subroutine
      end interface

      interface acc_delete_async
       subroutine fortlift_acc_delete_q(data_arg, bytes, async_arg)
        include 'fortlift_acc_async.h'
       end subroutine
      end interface

      interface acc_delete_finalize
       subroutine fortlift_acc_delete_last(data_arg, bytes)
        include 'fortlift_acc_data.h'
       end subroutine
      end interface

      interface acc_delete_finalize_async
       subroutine fortlift_acc_delete_last_q(data_arg, bytes, async_arg)
        include 'fortlift_acc_async.h'
       end subroutine
      end interface

      interface acc_update_device
       subroutine fortlift_acc_update_device(data_arg, bytes)
        include 'fortlift_acc_data.h'
       end subroutine
      end interface

      interface acc_update_device_async
       subroutine fortlift_acc_update_device_q(data_arg,bytes,async_arg)
        include 'fortlift_acc_async.h'
       end subroutine
      end interface

      interface acc_update_self
       subroutine fortlift_acc_update_self(data_arg, bytes)
        include 'fortlift_acc_data.h'
       end subroutine
      end interface
      interface acc_update_host
       procedure fortlift_acc_update_self
      end interface

      interface acc_update_self_async
       subroutine fortlift_acc_update_self_q(data_arg, bytes, async_arg)
        include 'fortlift_acc_async.h'
       end subroutine
      end interface

      interface acc_is_present
       function fortlift_acc_is_present(data_arg, bytes)
        logical(4) :: fortlift_acc_is_present
        include 'fortlift_acc_data.h'
       end function
      end interface

      interface acc_attach
       subroutine fortlift_acc_attach(ptr_addr, async_arg)
        include 'fortlift_acc_pointer.h'
       end subroutine
      end interface
      interface acc_attach_async
       procedure fortlift_acc_attach
      end interface

      interface acc_detach
       subroutine fortlift_acc_detach(ptr_addr, async_arg)
        include 'fortlift_acc_pointer.h'
       end subroutine
      end interface
      interface acc_detach_async
       procedure fortlift_acc_detach
      end interface

      interface acc_detach_finalize
       subroutine fortlift_acc_detach_finalize(ptr_addr, async_arg)
        include 'fortlift_acc_pointer.h'
       end subroutine
      end interface
      interface acc_detach_finalize_async
       procedure fortlift_acc_detach_finalize
      end interface

      interface acc_malloc
       function fortlift_acc_malloc(bytes)
        use fortlift_types, only: c_devptr
        type(c_devptr) :: fortlift_acc_malloc
        class(*), intent(in) :: bytes
       end function
      end interface

      interface acc_free
       subroutine fortlift_acc_free(data_dev)
        class(*), target :: data_dev(..)
!dir$ ignore_tkr (d) data_dev
       end subroutine
      end interface

      interface acc_map_data
       subroutine fortlift_acc_map_data(data_arg, data_dev, bytes)
        class(*), target :: data_arg(..), data_dev(..)
        class(*), intent(in), optional :: bytes
!dir$ ignore_tkr (d) data_arg, (d) data_dev
       end subroutine
      end interface

      interface acc_unmap_data
       subroutine fortlift_acc_unmap_data(data_arg)
        class(*), target :: data_arg(..)
!dir$ ignore_tkr (d) data_arg
       end subroutine
      end interface

      interface acc_deviceptr
       function fortlift_acc_deviceptr(data_arg)
        use fortlift_types, only: c_devptr
        type(c_devptr) :: fortlift_acc_deviceptr
        class(*), target :: data_arg(..)
!dir$ ignore_tkr (d) data_arg
       end function
      end interface

      interface acc_hostptr
       function fortlift_acc_hostptr(data_dev)
        use iso_c_binding, only: c_ptr
        type(c_ptr) :: fortlift_acc_hostptr
        class(*), target :: data_dev(..)
!dir$ ignore_tkr (d) data_dev
       end function
      end interface

      interface acc_memcpy_to_device
       subroutine fortlift_acc_memcpy_to(dest, src, bytes, async_arg)
        class(*), target :: dest(..), src(..)
        class(*), intent(in) :: bytes
        class(*), intent(in), optional :: async_arg
!dir$ ignore_tkr (d) dest, (d) src
       end subroutine
      end interface
      interface acc_memcpy_to_device_async
       procedure fortlift_acc_memcpy_to
      end interface
      interface acc_memcpy_device
       procedure fortlift_acc_memcpy_to
      end interface
      interface acc_memcpy_device_async
       procedure fortlift_acc_memcpy_to
      end interface

      interface acc_memcpy_from_device
       subroutine fortlift_acc_memcpy_from(dest, src, bytes, async_arg)
        class(*), target :: dest(..), src(..)
        class(*), intent(in) :: bytes
        class(*), intent(in), optional :: async_arg
!dir$ ignore_tkr (d) dest, (d) src
       end subroutine
      end interface
      interface acc_memcpy_from_device_async
       procedure fortlift_acc_memcpy_from
      end interface

      interface acc_memcpy_d2d
       subroutine fortlift_acc_d2d(dest,src,bytes,dst_dev,src_dev,async)
        class(*), target :: dest(..), src(..)
        class(*), intent(in) :: bytes, dst_dev, src_dev
        class(*), intent(in), optional :: async
!dir$ ignore_tkr (d) dest, (d) src
       end subroutine
      end interface
      interface acc_memcpy_d2d_async
       procedure fortlift_acc_d2d
      end interface

      interface acc_present_dump
       subroutine fortlift_acc_present_dump()
       end subroutine
      end interface

      interface acc_clear_freelists
       subroutine fortlift_acc_clear_freelists()
       end subroutine
      end interface

! The standard has a c_ptr where NVIDIA has a c_devptr.
      interface assignment(=)
       pure subroutine fortlift_acc_assign(to, from)
        use iso_c_binding, only: c_ptr
        use fortlift_types, only: c_devptr
        type(c_ptr), intent(out) :: to
        type(c_devptr), intent(in) :: from
       end subroutine
      end interface
