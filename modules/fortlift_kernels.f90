! What generated host code calls, beside fortlift_loops, to launch the kernels of an OpenACC compute construct.
! Programs do not use it themselves.
module fortlift_kernels
  use fortlift_runtime, only: fortlift_view
  use fortlift_loops, only: fortlift_nest
  use fortlift_regions, only: fortlift_region
  implicit none
  private :: fortlift_view, fortlift_nest, fortlift_region

  ! The runtime's `Demand`.
  type, bind(c) :: fortlift_demand
    integer(8) :: outlook = 0, gangs(3) = 0, workers = 0, lanes = 0, gang_trips(3, 3) = 0, inner_trips = 0
  end type fortlift_demand

  interface
    ! Raises `most` to the trip count of a nest. Each of its ranges has a start, an end and a step.
    pure subroutine fortlift_kernel_trips(most, count, ranges)
      integer(8), intent(inout) :: most
      integer(8), value :: count
      integer(8), intent(in) :: ranges(*)
    end subroutine

    ! Stops the program: two arrays of a statement have these last positions, counted from 0, in one dimension.
    pure subroutine fortlift_kernel_nonconforming(last, other, operand, site)
      integer(8), value :: last, other
      character(len=*), intent(in), target :: operand, site
    end subroutine

    ! Turns the size of an element into that of an array.
    pure subroutine fortlift_kernel_size(bytes, count, ranges)
      integer(8), intent(inout) :: bytes
      integer(8), value :: count
      integer(8), intent(in) :: ranges(*)
    end subroutine

    pure subroutine fortlift_kernel_plan(nest, demand, work, buffers, addresses, kernel)
      import :: fortlift_nest, fortlift_demand
      type(fortlift_nest), intent(inout), target :: nest
      type(fortlift_demand), intent(in) :: demand
      integer(8), value :: work
      integer(8), intent(in) :: buffers(*)
      integer(8), intent(out) :: addresses(*)
      character(len=*), intent(in) :: kernel
    end subroutine

    ! Makes a view of host data describe its device copy.
    pure subroutine fortlift_kernel_find(region, view, name)
      import :: fortlift_region, fortlift_view
      type(fortlift_region), intent(inout), target :: region
      type(fortlift_view), intent(inout), target :: view
      character(len=*), intent(in), target :: name
    end subroutine

    ! Gives the value of a scalar: that of its device copy, if it has one.
    pure subroutine fortlift_kernel_fetch(region, to, from, bytes)
      import :: fortlift_region
      type(fortlift_region), intent(inout), target :: region
      !gcc$ attributes no_arg_check :: to, from
      type(*), intent(inout), target :: to(*)
      type(*), intent(in), target :: from(*)
      integer(8), value :: bytes
    end subroutine

    ! Stops the program if only a part of the array is present, and this element is outside it.
    pure subroutine fortlift_kernel_reach(region, array, subscripts, site)
      import :: fortlift_region, fortlift_view
      type(fortlift_region), intent(inout), target :: region
      type(fortlift_view), intent(in), target :: array
      integer(8), intent(in) :: subscripts(*)
      character(len=*), intent(in), target :: site
    end subroutine

    ! Copies host data to a buffer, which the view then describes.
    pure subroutine fortlift_kernel_snapshot(nest, view, address)
      import :: fortlift_nest, fortlift_view
      type(fortlift_nest), intent(inout), target :: nest
      type(fortlift_view), intent(inout), target :: view
      integer(8), value :: address
    end subroutine

    pure subroutine fortlift_kernel_launch(nest, region, kernel)
      import :: fortlift_nest, fortlift_region
      type(fortlift_nest), intent(inout), target :: nest
      type(fortlift_region), intent(inout), target :: region
      character(len=*), intent(in) :: kernel
    end subroutine
  end interface
end module fortlift_kernels
