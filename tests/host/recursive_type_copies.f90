! levels: -O0 -O2
! also: -gpu=managed
! expect: pass
! Every form of copy of a recursive type is deep at every level.
module lists
  implicit none
  type node
    integer :: v = 0
    character(:), allocatable :: name
    real, allocatable :: weights(:)
    type(node), allocatable :: next
  end type
  type tree
    integer :: v = 0
    type(tree), allocatable :: children(:)
    class(*), allocatable :: payload
  end type
  type, abstract :: container
  end type
  type, extends(container) :: boxed_list
    type(node) :: list
  end type
  type owner
    type(node) :: first(2)
    type(node), allocatable :: rest(:)
  end type
contains
  recursive subroutine build(list, v, depth)
    type(node), intent(out) :: list
    integer, intent(in) :: v, depth
    list%v = v
    list%name = repeat('x', depth)
    list%weights = [v, depth]
    if (depth == 1) return
    allocate (list%next)
    call build(list%next, v, depth - 1)
  end subroutine
  function make(v) result(list)
    integer, intent(in) :: v
    type(node) :: list
    call build(list, v, 4)
  end function
  recursive pure logical function is_list(list, v, depth) result(matches)
    type(node), intent(in) :: list
    integer, intent(in) :: v, depth
    matches = list%v == v .and. list%name == repeat('x', depth) .and. all(list%weights == [v, depth])
    matches = matches .and. (allocated(list%next) .eqv. depth > 1)
    if (matches .and. depth > 1) matches = is_list(list%next, v, depth - 1)
  end function
  ! Overwrites every level in place, so that a copy which shares one changes too.
  recursive subroutine overwrite(list)
    type(node), intent(inout) :: list
    list%v = -1
    list%name(1:1) = '?'
    list%weights(:) = -1
    if (allocated(list%next)) call overwrite(list%next)
  end subroutine
  pure function copy_list(list) result(copy)
    type(node), intent(in) :: list
    type(node) :: copy
    copy = list
  end function
  subroutine overwrite_copy(list)
    type(node), value :: list
    call overwrite(list)
    deallocate (list%next)
  end subroutine
  logical function are_lists(items, values)
    type(node), intent(in) :: items(:)
    integer, intent(in) :: values(:)
    integer :: i
    are_lists = size(items) == size(values)
    do i = 1, size(values)
      are_lists = are_lists .and. is_list(items(i), values(i), 4)
    end do
  end function
  subroutine check_scalars
    type(node) :: a, b, c
    type(node), allocatable :: d
    class(node), allocatable :: e, f
    a = make(1)
    call overwrite_copy(a)
    b = a
    c = copy_list(a)
    allocate (d, source=a)
    allocate (e, source=a)
    f = e
    call overwrite(a)
    if (.not. (is_list(b, 1, 4) .and. is_list(c, 1, 4) .and. is_list(d, 1, 4) .and. is_list(e, 1, 4))) error stop 1
    call overwrite(e)
    if (.not. is_list(f, 1, 4)) error stop 2
    b = b%next
    c = (c)
    if (.not. (is_list(b, 1, 3) .and. is_list(c, 1, 4))) error stop 3
    b%next = b
    if (.not. is_list(b%next, 1, 3)) error stop 4
    c = node(1, 'xxxxx', [1., 5.], c)
    a = node(v=1, name='xxxxx', weights=[1., 5.], next=d)
    call overwrite(d)
    if (.not. (is_list(c, 1, 5) .and. is_list(a, 1, 5))) error stop 5
    if (.not. is_list(node(1, 'xxxxxx', [1., 6.], a), 1, 6) .or. .not. is_list(a, 1, 5)) error stop 6
    deallocate (d)
    d = node(2, 'x', [2., 1.], d)
    d = node(2, 'xx', [2., 2.], d)
    if (.not. is_list(d, 2, 2)) error stop 8
    deallocate (d)
    allocate (d, source=make(2))
    if (.not. is_list(d, 2, 4)) error stop 7
  end subroutine
  subroutine check_arrays
    type(node) :: a, fixed(3), square(2, 2)
    type(node), allocatable :: items(:), more(:)
    type(owner) :: one, other
    integer :: i
    a = make(1)
    fixed = a
    fixed(2) = make(2)
    fixed(3) = fixed(2)
    items = fixed
    allocate (more(2), source=a)
    call overwrite(a)
    call overwrite(fixed(2))
    if (.not. (are_lists(items, [1, 2, 2]) .and. are_lists(more, [1, 1]) .and. is_list(fixed(3), 2, 4))) error stop 10
    a = make(3)
    items = [items, a, make(4)]
    call overwrite(a)
    if (.not. are_lists(items, [1, 2, 2, 3, 4])) error stop 11
    items(2:) = items(:4)
    items = items(5:2:-1)
    if (.not. are_lists(items, [3, 2, 2, 1])) error stop 12
    more = [(items(i), i = 1, 4, 3)]
    square = reshape(items, [2, 2])
    fixed = items([4, 4, 1])
    call overwrite(items(1))
    call overwrite(fixed(1))
    if (.not. (are_lists(more, [3, 1]) .and. are_lists(square(1, :), [3, 2]) .and. are_lists(fixed(2:), [1, 3]))) error stop 13
    if (.not. are_lists([more(2), more], [1, 3, 1]) .or. .not. are_lists(more, [3, 1])) error stop 14
    where (more%v == 3)
      square(:, 1) = more
    elsewhere
      square(:, 1) = fixed(2:)
    end where
    call overwrite(more(1))
    call overwrite(fixed(3))
    if (.not. are_lists(square(:, 1), [3, 3])) error stop 15
    fixed = make(5)
    one%first = fixed(:2)
    one%rest = pack(fixed, [.true., .false., .true.])
    other = one
    call overwrite(one%first(2))
    call overwrite(one%rest(1))
    if (.not. (are_lists(other%first, [5, 5]) .and. are_lists(other%rest, [5, 5]) .and. are_lists(fixed, [5, 5, 5]))) error stop 16
  end subroutine
  subroutine check_dynamic_types
    class(container), allocatable :: a, b
    class(*), allocatable :: c
    allocate (a, source=boxed_list(make(1)))
    b = a
    allocate (c, source=b)
    select type (a)
    type is (boxed_list)
      call overwrite(a%list)
    end select
    select type (b)
    type is (boxed_list)
      if (.not. is_list(b%list, 1, 4)) error stop 30
      call overwrite(b%list)
    end select
    select type (c)
    type is (boxed_list)
      if (is_list(c%list, 1, 4)) return
    end select
    error stop 31
  end subroutine
  subroutine check_trees
    type(tree) :: a, b
    allocate (a%children(2))
    allocate (a%children(2)%children(3))
    a%children(2)%children%v = [1, 2, 3]
    allocate (a%children(2)%payload, source='text')
    allocate (a%children(2)%children(1)%payload, source=7)
    b = a
    a%children(2)%children%v = 0
    deallocate (a%children)
    b = tree(9, [b, b])
    if (any(b%children(2)%children(2)%children%v /= [1, 2, 3])) error stop 20
    select type (payload => b%children(1)%children(2)%children(1)%payload)
    type is (integer)
      if (payload == 7) return
    end select
    error stop 21
  end subroutine
end module
program main
  use lists
  call check_scalars
  call check_arrays
  call check_dynamic_types
  call check_trees
  print '(a)', 'PASS'
end program
