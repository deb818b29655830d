! What generated host code calls for OpenACC's directives. Programs do not use this module themselves.
!
! The routines are pure, and take data, for the reasons that fortlift_runtime gives. A site is the user's place, and
! `procedure` the name of the procedure around it.
module fortlift_regions
  use fortlift_runtime, only: fortlift_view
  implicit none

  ! One execution of a directive. Its state is 0 unless it is open on a device.
  type, bind(c) :: fortlift_region
    integer(8) :: stream = 0, state = 0, has_parts = 0
  end type fortlift_region

  interface
    pure subroutine fortlift_region_open(region, construct, queue, site, procedure)
      import :: fortlift_region
      type(fortlift_region), intent(inout), target :: region
      integer(8), value :: construct, queue
      character(len=*), intent(in), target :: site, procedure
    end subroutine

    pure subroutine fortlift_region_wait(region, queue, is_for_all, device)
      import :: fortlift_region
      type(fortlift_region), intent(inout), target :: region
      integer(8), value :: queue, is_for_all, device
    end subroutine

    pure subroutine fortlift_region_item(region, action, flags, view, array, pointer, pointer_bytes, pointers)
      import :: fortlift_region, fortlift_view
      type(fortlift_region), intent(inout), target :: region
      integer(8), value :: action, flags, pointer, pointer_bytes
      type(fortlift_view), intent(in), target :: view, array
      integer(8), intent(in) :: pointers(*)
    end subroutine

    ! For each dimension, `subscripts` has the array's lower and upper bounds, then the start, the end and the step.
    pure subroutine fortlift_region_check_bounds(rank, subscripts, name, item, region)
      import :: fortlift_region
      type(fortlift_region), intent(inout), target, optional :: region
      integer(8), value :: rank
      integer(8), intent(in) :: subscripts(*)
      character(len=*), intent(in), target :: name, item
    end subroutine

    pure subroutine fortlift_region_tie(region, action, view)
      import :: fortlift_region, fortlift_view
      type(fortlift_region), intent(inout), target :: region
      integer(8), value :: action
      type(fortlift_view), intent(in), target :: view
    end subroutine

    pure subroutine fortlift_region_use(region, flags, section, array)
      import :: fortlift_region, fortlift_view
      type(fortlift_region), intent(inout), target :: region
      integer(8), value :: flags
      type(fortlift_view), intent(in), target :: section
      type(fortlift_view), intent(inout), target :: array
    end subroutine

    pure subroutine fortlift_region_settle(region)
      import :: fortlift_region
      type(fortlift_region), intent(inout), target :: region
    end subroutine

    pure subroutine fortlift_region_close(region)
      import :: fortlift_region
      type(fortlift_region), intent(inout), target :: region
    end subroutine

    pure subroutine fortlift_region_needs_device(site)
      character(len=*), intent(in), target :: site
    end subroutine

    pure subroutine fortlift_declare_static(action, view, link_name, site, procedure)
      import :: fortlift_view
      integer(8), value :: action
      type(fortlift_view), intent(in), target :: view
      character(len=*), intent(in), target :: link_name, site, procedure
    end subroutine

    pure subroutine fortlift_local_end(view)
      import :: fortlift_view
      type(fortlift_view), intent(in), target :: view
    end subroutine

    pure subroutine fortlift_target(target)
      integer(8), value :: target
    end subroutine

    ! Gives the place of the next call of the library, or of the next of the routines below.
    pure subroutine fortlift_calling(site, procedure)
      character(len=*), intent(in), target :: site, procedure
    end subroutine

    pure subroutine fortlift_device_init(kind, number)
      integer(8), value :: kind, number
    end subroutine

    pure subroutine fortlift_device_set(kind, number)
      integer(8), value :: kind, number
    end subroutine

    pure subroutine fortlift_device_shutdown(kind, number)
      integer(8), value :: kind, number
    end subroutine

    pure subroutine fortlift_default_queue(queue)
      integer(8), value :: queue
    end subroutine
  end interface
end module fortlift_regions
