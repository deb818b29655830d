//! A directive, with its clauses sorted by meaning.

use serde::{Deserialize, Serialize};

use crate::Operator;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compute {
    Parallel,
    Kernels,
    Serial,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Compute(Compute),
    /// `parallel loop` and the like. [`Directive::split`] makes it two directives.
    Combined(Compute),
    Loop,
    Data,
    EnterData,
    ExitData,
    Update,
    HostData,
    Declare,
    Routine,
    Atomic,
    Cache,
    Wait,
    Init,
    Set,
    Shutdown,
}

/// From the least parallel to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Seq,
    Vector,
    Worker,
    Gang,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DataAction {
    Copy,
    CopyIn,
    CopyOut,
    Create,
    NoCreate,
    Present,
    DevicePointer,
    Attach,
    Detach,
    Delete,
    DeviceResident,
    Link,
    /// `update self` or `update host`.
    UpdateHost,
    UpdateDevice,
    UseDevice,
    Cache,
}

#[derive(Clone, Debug)]
pub struct DataItem<E> {
    pub action: DataAction,
    pub item: E,
    /// New device memory is zeroed.
    pub zero: bool,
    /// The planner added it. If a part of it is present, only that part is meant.
    pub implicit: bool,
    /// Its bounds were inferred from subscripts under a condition, so they may exceed the host's array.
    pub is_estimate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultData {
    None,
    Present,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Seq,
    Auto,
    Independent,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AtomicKind {
    Read,
    Write,
    #[default]
    Update,
    Capture,
}

/// A `gang`, `worker` or `vector` clause.
#[derive(Clone, Debug)]
pub struct Spread<E> {
    pub level: Level,
    /// How many gangs, workers or lanes.
    pub size: Option<E>,
    /// The dimension of a `gang`, from 1.
    pub dimension: u8,
}

#[derive(Clone, Debug)]
pub struct Wait<E> {
    pub device: Option<E>,
    /// Empty for all.
    pub queues: Vec<E>,
}

/// Clauses under a `device_type` for other devices are gone, and those for ours have replaced the general ones.
#[derive(Clone, Debug)]
pub struct Directive<E> {
    pub kind: Kind,
    pub data: Vec<DataItem<E>>,
    pub condition: Option<E>,
    /// `self` on a compute construct, with its condition.
    pub on_host: Option<Option<E>>,
    /// `async`, with its queue.
    pub queue: Option<Option<E>>,
    /// The clause, or the arguments of the `wait` directive.
    pub wait: Option<Wait<E>>,
    pub default: Option<DefaultData>,
    pub num_gangs: Vec<E>,
    pub num_workers: Option<E>,
    pub vector_length: Option<E>,
    pub private: Vec<E>,
    pub firstprivate: Vec<E>,
    pub reductions: Vec<(Operator, E)>,
    pub spread: Vec<Spread<E>>,
    pub order: Option<Order>,
    /// How many loops it governs, by `collapse` or `tile`.
    pub depth: u32,
    /// `collapse(force: n)`: there may be statements between the loops.
    pub forced: bool,
    /// The innermost loop's size first, and `None` for `*`.
    pub tile: Vec<Option<u32>>,
    pub atomic: AtomicKind,
    pub finalize: bool,
    pub if_present: bool,
    /// Of `init`, `set` and `shutdown`, in lower case.
    pub device_types: Vec<String>,
    pub device_num: Option<E>,
    pub default_async: Option<E>,
    /// The procedure in `routine(name)`, in the source's spelling.
    pub routine: Option<String>,
    /// The device routine to call instead.
    pub bind: Option<String>,
    pub no_host: bool,
}

impl<E> Directive<E> {
    pub fn new(kind: Kind) -> Self {
        Directive {
            kind,
            data: Vec::new(),
            condition: None,
            on_host: None,
            queue: None,
            wait: None,
            default: None,
            num_gangs: Vec::new(),
            num_workers: None,
            vector_length: None,
            private: Vec::new(),
            firstprivate: Vec::new(),
            reductions: Vec::new(),
            spread: Vec::new(),
            order: None,
            depth: 1,
            forced: false,
            tile: Vec::new(),
            atomic: AtomicKind::default(),
            finalize: false,
            if_present: false,
            device_types: Vec::new(),
            device_num: None,
            default_async: None,
            routine: None,
            bind: None,
            no_host: false,
        }
    }

    /// The highest level named. A `routine` with none is `seq`, as NVIDIA's compilers have it.
    pub fn level(&self) -> Level {
        self.spread.iter().map(|spread| spread.level).max().unwrap_or(Level::Seq)
    }

    /// A combined directive as its compute construct and its loop. The loop has the `private` and `reduction` clauses,
    /// and each reduction variable is also copied, unless a data clause names it.
    pub fn split(mut self) -> (Self, Option<Self>) {
        let Kind::Combined(compute) = self.kind else { return (self, None) };
        let looping = Directive {
            private: std::mem::take(&mut self.private),
            reductions: std::mem::take(&mut self.reductions),
            spread: std::mem::take(&mut self.spread),
            order: self.order.take(),
            depth: std::mem::replace(&mut self.depth, 1),
            forced: std::mem::take(&mut self.forced),
            tile: std::mem::take(&mut self.tile),
            ..Directive::new(Kind::Loop)
        };
        (Directive { kind: Kind::Compute(compute), ..self }, Some(looping))
    }
}

macro_rules! expressions {
    ($name:ident, $iter:ident $(, $m:tt)?) => {
        impl<E> Directive<E> {
            /// Every expression and variable in its clauses.
            pub fn $name(&$($m)? self) -> Vec<&$($m)? E> {
                let mut all: Vec<_> = self.data.$iter().map(|data| &$($m)? data.item).collect();
                all.extend(self.on_host.$iter().chain(&$($m)? self.queue).flatten());
                all.extend(self.wait.$iter().flat_map(|wait| wait.device.$iter().chain(&$($m)? wait.queues)));
                all.extend(self.num_gangs.$iter().chain(&$($m)? self.private).chain(&$($m)? self.firstprivate));
                all.extend(self.reductions.$iter().map(|(_, variable)| variable));
                all.extend(self.spread.$iter().flat_map(|spread| &$($m)? spread.size));
                all.extend(self.condition.$iter().chain(&$($m)? self.num_workers).chain(&$($m)? self.vector_length));
                all.extend(self.device_num.$iter().chain(&$($m)? self.default_async));
                all
            }
        }
    };
}
expressions!(exprs, iter);
expressions!(exprs_mut, iter_mut, mut);
