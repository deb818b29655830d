! What generated host code calls. Programs do not use this module themselves.
!
! Every routine is pure, so that pure procedures can call it, and takes data as a target, so that gfortran assumes
! that the data may change in any later call. A site is the user's place, for messages. The routines that take an
! allocatable or a pointer are declared where they are called, with that object's type.
module fortlift_runtime
  use, intrinsic :: iso_c_binding, only: c_null_ptr, c_ptr
  use fortlift_types, only: c_devptr
  implicit none

  ! For scopes in which these names mean something else.
  intrinsic :: allocated, associated, cmplx, findloc, int, lbound, len, logical, max, maxloc, maxval, merge, minloc
  intrinsic :: is_contiguous, minval, null, present, real, reshape, shape, size, transfer, ubound

  ! Where some data is. Strides are in bytes.
  type, bind(c) :: fortlift_view
    integer(8) :: base, element_bytes, rank, space, is_copy, type_table, name, name_length
    integer(8) :: lower(15), upper(15), stride(15)
  end type fortlift_view

  interface
    pure subroutine fortlift_describe(view, name, data, space, has_span)
      import :: fortlift_view
      type(fortlift_view), intent(out), target :: view
      character(len=*), intent(in), target :: name
      class(*), intent(in), target :: data(..)
      integer(8), value :: space, has_span
    end subroutine

    pure subroutine fortlift_describe_nothing(view, name)
      import :: fortlift_view
      type(fortlift_view), intent(out), target :: view
      character(len=*), intent(in), target :: name
    end subroutine

    pure subroutine fortlift_borrow(view)
      import :: fortlift_view
      type(fortlift_view), intent(inout), target :: view
    end subroutine

    pure subroutine fortlift_expose(view)
      import :: fortlift_view
      type(fortlift_view), intent(inout), target :: view
    end subroutine

    pure subroutine fortlift_narrow(view, offset, bytes)
      import :: fortlift_view
      type(fortlift_view), intent(inout), target :: view
      integer(8), value :: offset, bytes
    end subroutine

    pure logical(4) function fortlift_differs(data, view)
      import :: fortlift_view
      class(*), intent(in), target :: data(..)
      type(fortlift_view), intent(in), target :: view
    end function

    pure logical(4) function fortlift_is_same(one, other)
      class(*), intent(in), target :: one(..), other(..)
    end function

    pure integer(8) function fortlift_address(data)
      class(*), intent(in), target :: data(..)
    end function

    pure subroutine fortlift_copy(to, from, site)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: to, from
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_read(value, data, bytes, site)
      type(*), intent(inout), target :: value
      type(*), intent(in), target :: data
      integer(8), value :: bytes
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_pack(packed, view, rank, site)
      import :: fortlift_view
      type(fortlift_view), intent(out), target :: packed
      type(fortlift_view), intent(in), target :: view
      integer(8), value :: rank
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_unpack(packed, view, copies_back, site)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: packed, view
      integer(8), value :: copies_back
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_begin_argument(view, needs_contiguous, copies_back, site)
      import :: fortlift_view
      type(fortlift_view), intent(inout), target :: view
      integer(8), value :: needs_contiguous, copies_back
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_end_argument(view)
      import :: fortlift_view
      type(fortlift_view), intent(inout), target :: view
    end subroutine

    pure subroutine fortlift_watch_argument(view, site)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_unwatch_argument(view)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
    end subroutine

    pure subroutine fortlift_unshare(copy, source, allocations)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: copy, source
      integer(8), intent(in) :: allocations(*)
    end subroutine

    pure subroutine fortlift_gather(copy, addresses, allocations)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: copy
      integer(8), intent(in) :: addresses(*), allocations(*)
    end subroutine

    pure subroutine fortlift_copy_bytes(to, from)
      class(*), intent(inout), target :: to
      class(*), intent(in), target :: from
    end subroutine

    elemental integer(8) function fortlift_element_address(element)
      class(*), intent(in), target :: element
    end function

    pure subroutine fortlift_reserve(view, seed, space, replicates, site, stat, errmsg, pinned, is_static)
      import :: fortlift_view
      type(fortlift_view), intent(inout), target :: view
      type(fortlift_view), intent(in), target :: seed
      integer(8), value :: space, replicates
      character(len=*), intent(in), target :: site
      class(*), intent(inout), optional :: stat, pinned
      character(len=*), intent(inout), optional :: errmsg
      ! Present for a static managed variable, which may be in host memory until `fortlift_prepare_managed`.
      integer(8), intent(in), optional :: is_static
    end subroutine

    pure subroutine fortlift_prepare_managed()
    end subroutine

    pure subroutine fortlift_relocate(view, space, site)
      import :: fortlift_view
      type(fortlift_view), intent(inout), target :: view
      integer(8), value :: space
      character(len=*), intent(in), target :: site
    end subroutine

    pure logical(4) function fortlift_owns_device_data(view, components)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
      integer(8), intent(in) :: components(*)
    end function

    pure subroutine fortlift_require_managed(view, is_assumed_size, site)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
      integer(8), value :: is_assumed_size
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_shadow(shadow, view, components, site)
      import :: fortlift_view
      type(fortlift_view), intent(out), target :: shadow
      type(fortlift_view), intent(in), target :: view
      integer(8), intent(in) :: components(*)
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_release_shadow(shadow, components)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: shadow
      integer(8), intent(in) :: components(*)
    end subroutine

    pure subroutine fortlift_relocate_components(view, components, site)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
      integer(8), intent(in) :: components(*)
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_begin_blind_copy(site)
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_end_blind_copy()
    end subroutine

    pure subroutine fortlift_set_stream(view, stream)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
      class(*), intent(in) :: stream
    end subroutine

    pure subroutine fortlift_configure(site, grid, block, shared_bytes, stream)
      character(len=*), intent(in), target :: site
      class(*), intent(in) :: grid, block
      class(*), intent(in), optional :: shared_bytes, stream
    end subroutine

    pure subroutine fortlift_library_site(site)
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_pass(view, parameter, size)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
      integer(8), value :: parameter, size
    end subroutine

    pure subroutine fortlift_launch(link_name)
      character(len=*), intent(in) :: link_name
    end subroutine

    pure subroutine fortlift_register_static(link_name, data, kind, is_initialised, site)
      character(len=*), intent(in), target :: link_name, site
      class(*), intent(in), target :: data(..)
      integer(8), value :: kind, is_initialised
    end subroutine

    pure subroutine fortlift_register_type(view, components, words)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
      integer(8), intent(in) :: components(*)
      integer(8), value :: words
    end subroutine

    subroutine fortlift_register_kernel(link_name, stub)
      character(len=*), intent(in) :: link_name
      external :: stub
    end subroutine
  end interface

  ! The value of a device scalar.
  interface fortlift_fetch
    module procedure fetch_i1, fetch_i2, fetch_i4, fetch_i8, fetch_l1, fetch_l2, fetch_l4, fetch_l8
    module procedure fetch_r4, fetch_r8, fetch_c4, fetch_c8
  end interface

contains

  pure type(c_ptr) function fortlift_c_pointer(data)
    class(*), intent(in), target :: data(..)
    fortlift_c_pointer = transfer(fortlift_address(data), c_null_ptr)
  end function

  pure type(c_devptr) function fortlift_device_pointer(data)
    class(*), intent(in), target :: data(..)
    fortlift_device_pointer%cptr = transfer(fortlift_address(data), c_null_ptr)
  end function

  pure type(c_ptr) function fortlift_as_c_pointer(pointer)
    type(c_devptr), intent(in) :: pointer
    fortlift_as_c_pointer = pointer%cptr
  end function

  pure integer(1) function fetch_i1(data, site) result(value)
    integer(1), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 1_8, site)
  end function

  pure integer(2) function fetch_i2(data, site) result(value)
    integer(2), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 2_8, site)
  end function

  pure integer(4) function fetch_i4(data, site) result(value)
    integer(4), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 4_8, site)
  end function

  pure integer(8) function fetch_i8(data, site) result(value)
    integer(8), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 8_8, site)
  end function

  pure logical(1) function fetch_l1(data, site) result(value)
    logical(1), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 1_8, site)
  end function

  pure logical(2) function fetch_l2(data, site) result(value)
    logical(2), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 2_8, site)
  end function

  pure logical(4) function fetch_l4(data, site) result(value)
    logical(4), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 4_8, site)
  end function

  pure logical(8) function fetch_l8(data, site) result(value)
    logical(8), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 8_8, site)
  end function

  pure real(4) function fetch_r4(data, site) result(value)
    real(4), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 4_8, site)
  end function

  pure real(8) function fetch_r8(data, site) result(value)
    real(8), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 8_8, site)
  end function

  pure complex(4) function fetch_c4(data, site) result(value)
    complex(4), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 8_8, site)
  end function

  pure complex(8) function fetch_c8(data, site) result(value)
    complex(8), intent(in), target :: data
    character(len=*), intent(in), target :: site
    call fortlift_read(value, data, 16_8, site)
  end function
end module fortlift_runtime
