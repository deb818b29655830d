//! The part of the checker that runs within kernels, as IR text.

use std::mem::offset_of;

use fortlift_abi::check::shadow::{ADDRESS_BITS, CELL_BYTES, CHUNK_BITS, HEADER_BYTES, PAGE_BITS};
use fortlift_abi::check::{ATOMIC, Clock, Kind, TICK, mark, service, state};

/// `fn(number: u64, region: u32)`, as each thread of a kernel in loops starts a region.
pub const THREAD: &str = "fortlift.check.thread";
/// `fn()`, as a fiber starts.
pub const START: &str = "fortlift.check.start";
/// `fn(tag: u64)`, before a barrier.
pub const BARRIER: &str = "fortlift.check.barrier";
/// `fn()`, before an atomic or volatile read.
pub const ACQUIRE: &str = "fortlift.check.acquire";
/// `fn(tag: u64)` and `fn() -> u64`: they set and give the clock's `caller`.
pub const CALLING: &str = "fortlift.check.calling";
pub const CALLER: &str = "fortlift.check.caller";

const SIZES: [u64; 2] = [4, 8];

#[derive(Clone, Copy, Debug)]
enum Accessor {
    Read,
    Write,
    AtomicWrite,
}

impl Accessor {
    const ALL: [Accessor; 3] = [Accessor::Read, Accessor::Write, Accessor::AtomicWrite];

    fn name(self, bytes: u64) -> String {
        format!("fortlift.check.{self:?}{bytes}")
    }
}

/// The function that stands in for [`service::ACCESS`] at an aligned access, if there is one.
pub fn accessor(kind: u64, is_atomic: bool, bytes: u64) -> Option<String> {
    let accessor = match () {
        () if kind == Kind::Read as u64 => Accessor::Read,
        () if is_atomic => Accessor::AtomicWrite,
        () => (kind == Kind::Write as u64).then_some(Accessor::Write)?,
    };
    SIZES.contains(&bytes).then(|| accessor.name(bytes))
}

pub fn accessors() -> impl Iterator<Item = String> {
    Accessor::ALL.into_iter().flat_map(|accessor| SIZES.map(|bytes| accessor.name(bytes)))
}

/// Opens a function in which `%NAME.at` is the address of each field of the clock.
fn define(head: &str, attributes: &str) -> String {
    macro_rules! fields {
        ($($name:ident)*) => { [$((stringify!($name), offset_of!(Clock, $name))),*] };
    }
    let fields = fields!(shadow launch floor near_start near_length own_start iteration now step limit epoch caller
        has_acquired barrier arrivals returns);
    let addresses = fields.map(|(name, at)| format!("%{name}.at = getelementptr inbounds i8, ptr %clock, i64 {at}\n"));
    format!(
        "define {head} {attributes} nounwind {{\nentry:\n%clock = call ptr @{}()\n{}",
        service::CLOCK,
        addresses.concat()
    )
}

fn hook(head: &str, body: &str) -> String {
    format!("{}{body}\n}}\n", define(head, "alwaysinline"))
}

fn increment(field: &str) -> String {
    format!("%old = load i64, ptr %{field}.at\n%new = add i64 %old, 1\nstore i64 %new, ptr %{field}.at\n")
}

pub fn definitions(tables: &str, inlines_accesses: bool) -> String {
    use service::*;
    let mut text = format!(
        "declare ptr @{CLOCK}() nounwind willreturn nosync speculatable memory(none)
         declare void @{ACCESS}(i64, i64, i64, i32, i64) nounwind
         declare void @{EPOCH}(ptr, i32) nounwind
         declare void @{START}(ptr) nounwind
         declare void @{BARRIER}(i64) nounwind
         declare void @{RENEW}() cold nounwind
         declare void @{END_LOOP}() nounwind
         declare void @{PRIVATE}(i32, ptr, i64) nounwind
         !0 = !{{!\"branch_weights\", i32 2000, i32 1}}\n"
    );
    let begin = "store i64 %next, ptr %now.at\nstore i64 %next, ptr %own_start.at\nstore i64 %next, ptr %iteration.at";
    let hooks = [
        (
            format!("void @{THREAD}(i64 %number, i32 %region)"),
            format!(
                "%is.later = icmp ne i64 %number, 0
                 br i1 %is.later, label %later, label %first, !prof !0
                 first:
                   call void @{EPOCH}(ptr @{tables}, i32 %region)
                   ret void
                 later:
                   %epoch = load i64, ptr %epoch.at
                   %ticks = mul i64 %number, {TICK}
                   %next = add i64 %epoch, %ticks
                   {begin}
                   ret void"
            ),
        ),
        (
            format!("void @{}()", mark::ITERATION),
            format!(
                "%now = load i64, ptr %now.at
                 %step = load i64, ptr %step.at
                 %limit = load i64, ptr %limit.at
                 %next = add i64 %now, %step
                 %fits = icmp ult i64 %next, %limit
                 br i1 %fits, label %within, label %renew, !prof !0
                 within:
                   {begin}
                   ret void
                 renew:
                   call void @{RENEW}()
                   ret void"
            ),
        ),
        (
            format!("void @{}(i64 %tag)", self::BARRIER),
            format!(
                "{}%barrier = load i64, ptr %barrier.at
                 %is.same = icmp eq i64 %barrier, %tag
                 br i1 %is.same, label %done, label %other, !prof !0
                 other:
                   call void @{BARRIER}(i64 %tag)
                   ret void
                 done:
                   ret void",
                increment("arrivals")
            ),
        ),
        (format!("void @{}()", self::START), format!("call void @{START}(ptr @{tables})\nret void")),
        (format!("void @{ACQUIRE}()"), "store i64 1, ptr %has_acquired.at\nret void".into()),
        (format!("void @{CALLING}(i64 %tag)"), "store i64 %tag, ptr %caller.at\nret void".into()),
        (format!("i64 @{CALLER}()"), "%tag = load i64, ptr %caller.at\nret i64 %tag".into()),
        (format!("void @{}()", mark::RETURN), increment("returns") + "ret void"),
        (format!("void @{}()", mark::END_LOOP), format!("call void @{END_LOOP}()\nret void")),
        (
            format!("void @{}(i32 %team, ptr %start, i64 %bytes)", mark::PRIVATE),
            format!("call void @{PRIVATE}(i32 %team, ptr %start, i64 %bytes)\nret void"),
        ),
    ];
    text.extend(hooks.iter().map(|(head, body)| hook(head, body)));
    for (accessor, bytes) in Accessor::ALL.into_iter().flat_map(|it| SIZES.map(|bytes| (it, bytes))) {
        let head = format!("void @{}(i64 %address, i64 %bytes, i64 %tag, i32 %kind, i64 %value)", accessor.name(bytes));
        text += &define(&head, if inlines_accesses { "alwaysinline" } else { "noinline" });
        text += &Body { cells: bytes as usize / 4 }.of(accessor);
    }
    text
}

/// Writes an accessor. Other cores use the same cells, so each word is moved whole.
struct Body {
    cells: usize,
}

impl Body {
    fn of(&self, accessor: Accessor) -> String {
        let (lowest, rest) = match accessor {
            Accessor::Read => (state::WRITTEN, self.read()),
            Accessor::Write => (state::UNWRITTEN, self.write()),
            Accessor::AtomicWrite => (state::WRITTEN, self.atomic_write()),
        };
        format!(
            "{}
             %is.usable = icmp uge i64 %write, {lowest}
             br i1 %is.usable, label %usable, label %slow, !prof !0
             usable:
               {rest}
             slow:
               call void @{}(i64 %address, i64 %bytes, i64 %tag, i32 %kind, i64 %value)
               ret void
             done:
               ret void
             }}\n",
            self.find_cells(),
            service::ACCESS
        )
    }

    /// Leaves the records in `%write` and `%read`, unless the page is new to the launch or the cells differ.
    fn find_cells(&self) -> String {
        let chunks = (1u64 << (ADDRESS_BITS - CHUNK_BITS)) - 1;
        let (within, scale) = ((1u64 << CHUNK_BITS) - 4, CELL_BYTES / 4);
        let mut text = format!(
            "%header = load ptr, ptr %shadow.at
             %table = getelementptr i8, ptr %header, i64 {HEADER_BYTES}
             %high = lshr i64 %address, {CHUNK_BITS}
             %chunk.number = and i64 %high, {chunks}
             %entry.at = getelementptr i64, ptr %table, i64 %chunk.number
             %distance = load atomic i64, ptr %entry.at unordered, align 8
             %chunk = getelementptr i8, ptr %header, i64 %distance
             %within = and i64 %address, {within}
             %page = lshr i64 %within, {PAGE_BITS}
             %stamp.at = getelementptr i64, ptr %chunk, i64 %page
             %stamp = load atomic i64, ptr %stamp.at acquire, align 8
             %launch = load i64, ptr %launch.at
             %is.visited = icmp eq i64 %stamp, %launch
             br i1 %is.visited, label %visited, label %slow, !prof !0
             visited:
               %cells = getelementptr i8, ptr %chunk, i64 {HEADER_BYTES}
               %cell = getelementptr [{scale} x i8], ptr %cells, i64 %within\n"
        );
        for cell in 0..self.cells {
            for (field, offset) in [("write", 0), ("read", 8)] {
                text += &format!("%{field}.{cell} = getelementptr i8, ptr %cell, i64 {}\n", cell * CELL_BYTES + offset);
            }
        }
        text += "%write = load atomic i64, ptr %write.0 unordered, align 8
                 %read = load atomic i64, ptr %read.0 unordered, align 8
                 %floor = load i64, ptr %floor.at\n";
        text + &self.agree("write")
    }

    fn agree(&self, field: &str) -> String {
        let compare = |cell| {
            format!(
                "%{field}.other = load atomic i64, ptr %{field}.{cell} unordered, align 8
                 %{field}.agrees = icmp eq i64 %{field}, %{field}.other
                 br i1 %{field}.agrees, label %{field}.agreed, label %slow, !prof !0
                 {field}.agreed:\n"
            )
        };
        (1..self.cells).map(compare).collect()
    }

    /// Goes on to `yes` if a record is from before the running thread and its siblings began.
    fn if_settled(record: &str, name: &str, yes: &str, no: &str) -> String {
        format!(
            "%{name}.is.old = icmp ult i64 %{record}, %floor
             br i1 %{name}.is.old, label %{yes}, label %{name}.recent
             {name}.recent:
               %{name}.start = load i64, ptr %near_start.at
               %{name}.length = load i64, ptr %near_length.at
               %{name}.offset = sub i64 %{record}, %{name}.start
               %{name}.is.near = icmp ult i64 %{name}.offset, %{name}.length
               br i1 %{name}.is.near, label %{yes}, label %{no}\n"
        )
    }

    /// Goes on to `yes` if a record plainly comes before this access.
    fn if_ordered(record: &str, name: &str, yes: &str, no: &str) -> String {
        Self::if_settled(record, name, yes, &format!("{name}.far"))
            + &format!(
                "{name}.far:
                   %{name}.own = load i64, ptr %own_start.at
                   %{name}.now = load i64, ptr %now.at
                   %{name}.end = add i64 %{name}.now, {TICK}
                   %{name}.is.after = icmp uge i64 %{record}, %{name}.own
                   %{name}.is.before = icmp ult i64 %{record}, %{name}.end
                   %{name}.is.own = and i1 %{name}.is.after, %{name}.is.before
                   br i1 %{name}.is.own, label %{yes}, label %{no}, !prof !0\n"
            )
    }

    /// Stores this access's record in one field of each cell. A write ends what was read before.
    fn record(&self, field: &str) -> String {
        let mut text = "%now = load i64, ptr %now.at\n%record = or i64 %now, %tag\n".to_owned();
        for cell in 0..self.cells {
            if field == "write" {
                text += &format!("store atomic i64 %record, ptr %write.{cell} release, align 8\n");
            }
            let read = if field == "write" { "0" } else { "%record" };
            text += &format!("store atomic i64 {read}, ptr %read.{cell} unordered, align 8\n");
        }
        text + "ret void\n"
    }

    /// A read that may be parallel to this one stays: a write that follows this one must still meet it.
    fn read(&self) -> String {
        Self::if_ordered("write", "w", "clear", "slow")
            + "clear:\n"
            + &Self::if_settled("read", "r", "note", "done")
            + "note:\n"
            + &self.record("read")
    }

    /// The value is stored before its record, so that a core which meets the record can compare its own value.
    fn write(&self) -> String {
        let (bits, mask) = (32 * self.cells, (1u64 << ADDRESS_BITS) - 1);
        let narrow = if bits == 64 { "bitcast" } else { "trunc" };
        Self::if_ordered("write", "w", "clear", "slow")
            + "clear:\n"
            + &self.agree("read")
            + &Self::if_ordered("read", "r", "note", "slow")
            + &format!(
                "note:
                   %untagged = and i64 %address, {mask}
                   %data = inttoptr i64 %untagged to ptr
                   %bits = {narrow} i64 %value to i{bits}
                   store volatile i{bits} %bits, ptr %data, align 1\n"
            )
            + &self.record("write")
    }

    /// Of parallel atomics, the first stays.
    fn atomic_write(&self) -> String {
        self.agree("read")
            + &Self::if_ordered("read", "r", "clear", "slow")
            + "clear:\n"
            + &Self::if_ordered("write", "w", "note", "parallel")
            + &format!(
                "parallel:
                   %flag = and i64 %write, {ATOMIC}
                   %is.atomic = icmp ne i64 %flag, 0
                   br i1 %is.atomic, label %done, label %slow, !prof !0
                 note:\n"
            )
            + &self.record("write")
    }
}
