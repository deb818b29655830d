//! What the host does in place of one statement.

use fortlift_diagnostics::Span;
use fortlift_sema::{Passing, SymbolId};
use fortlift_syntax::Text;
use indexmap::IndexMap;

/// Temporaries and actions, which become one `block` construct.
#[derive(Clone, Debug, Default)]
pub(crate) struct Plan {
    pub declarations: Vec<Text>,
    pub actions: Vec<Action>,
    /// What follows the user's statement: copies back to the device.
    pub afterwards: Vec<Action>,
    /// Variables that change during the statement, so nothing that depends on them can be done ahead of it.
    pub varying: Vec<SymbolId>,
    /// The statement defines device data in steps, so all device data that it names is mirrored whole.
    pub mirrors_all: bool,
    /// The host copies of whole device variables, by their text.
    pub mirrors: IndexMap<Vec<u8>, Mirror>,
    /// It is for a specification expression, where no statement can run.
    pub in_specification: bool,
    /// The statement cannot branch, so `afterwards` always runs.
    pub reaches_afterwards: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Mirror {
    pub name: String,
    pub device: View,
    pub host: View,
    pub is_written_back: bool,
}

impl Plan {
    pub fn push(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub fn statement(&mut self, text: impl Into<Text>) {
        self.push(Action::Statement(text.into()));
    }

    pub fn is_empty(&self) -> bool {
        self.declarations.is_empty() && self.actions.is_empty() && self.afterwards.is_empty()
    }

    /// Makes the actions from `first` on depend on `condition`.
    pub fn guard_from(&mut self, first: usize, condition: Text) {
        let then = self.actions.split_off(first);
        self.push(Action::If(condition, then));
    }
}

/// A temporary that tells the runtime where some data is, with its bounds and strides.
#[derive(Clone, Debug)]
pub(crate) struct View(pub String);

impl View {
    /// The bounds for `allocate`, with their parentheses.
    pub fn bounds(&self, rank: u8) -> String {
        let View(name) = self;
        crate::spelling::dimensions(rank, |dim| format!("{name}%lower({dim}):{name}%upper({dim})"))
    }
}

impl From<&View> for Text {
    fn from(view: &View) -> Text {
        view.0.as_str().into()
    }
}

/// An allocatable or pointer, whose descriptor the runtime is to see.
#[derive(Clone, Debug)]
pub(crate) struct Indirect {
    pub object: Text,
    pub ty: TypeText,
    pub rank: u8,
    pub is_pointer: bool,
}

/// A type as a declaration spells it.
#[derive(Clone, Debug)]
pub(crate) struct TypeText {
    pub text: String,
    /// The name of a derived type, which an interface body must import.
    pub derived: Option<String>,
}

pub(crate) use fortlift_abi::host::{Space, StaticKind};

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Statement(Text),
    If(Text, Vec<Action>),
    Block(Box<Plan>),
    /// Describes `data`, and translates a key. `name` is for messages.
    View {
        view: View,
        data: Text,
        space: Space,
        has_span: bool,
        name: Text,
    },
    /// Describes data that is absent or not allocated.
    NoView {
        view: View,
        name: Text,
    },
    /// An allocatable is about to hold this data, which its deallocation must not free.
    Borrow(View),
    /// Tells the checker that a host statement may define this data, so that it need have no value yet.
    Expose(View),
    /// Keeps only some bytes of each element.
    Narrow {
        view: View,
        offset: Text,
        bytes: Text,
    },
    /// A scalar fills its target.
    Copy {
        to: View,
        from: View,
        site: Span,
    },
    /// Finds memory for the bounds in `view`, and fills it with the element `seed` if that has a value.
    Reserve {
        view: View,
        seed: View,
        space: Space,
        replicates: bool,
        outcome: Vec<(&'static str, Text)>,
        site: Span,
    },
    /// Moves what gfortran allocated to the memory where it belongs.
    Relocate {
        view: View,
        space: Space,
        site: Span,
    },
    /// Frees what `object` holds, and gives it the contiguous memory of `view`.
    Adopt {
        object: Indirect,
        view: View,
    },
    /// Associates `pointer` with the data of `view`, with its bounds.
    Point {
        pointer: Indirect,
        view: View,
    },
    /// Replaces a key in a pointer by the device address.
    Translate(Indirect),
    /// Makes `packed` a contiguous form of `view` with this rank, by a copy if need be.
    Pack {
        packed: View,
        view: View,
        rank: u8,
        site: Span,
    },
    /// Ends a `Pack`.
    Unpack {
        packed: View,
        view: View,
        copies_back: bool,
        site: Span,
    },
    /// Makes `shadow` a copy of `view` in which device components are on the host.
    Shadow {
        shadow: View,
        view: View,
        components: Vec<i64>,
        site: Span,
    },
    ReleaseShadow {
        shadow: View,
        components: Vec<i64>,
    },
    /// As `Relocate`, for the components of each element.
    RelocateComponents {
        view: View,
        components: Vec<i64>,
        site: Span,
    },
    /// Until `EndBlindCopy`, a touch of device memory is blamed on the copy of this source.
    BeginBlindCopy(Span),
    EndBlindCopy,
    /// Transfers of the data go to this stream from now on.
    SetStream {
        view: View,
        stream: Text,
    },
    /// Opens a launch.
    Configure {
        grid: Text,
        block: Text,
        shared_bytes: Option<Text>,
        stream: Option<Text>,
        site: Span,
    },
    /// Appends an argument to the open launch.
    Pass {
        view: View,
        passing: Passing,
    },
    /// Starts the kernel of that link name, and closes the launch.
    Launch(String),
    /// Makes a static variable's address a key.
    RegisterStatic {
        data: Text,
        link_name: String,
        kind: StaticKind,
        is_initialised: bool,
        site: Span,
    },
    /// Gives the table for the type of `view`, an empty array, and frees that.
    RegisterType {
        view: View,
        components: Vec<i64>,
    },
    RegisterDescriptor {
        object: Indirect,
        link_name: String,
    },
    /// Stops the program unless a kernel can reach the data.
    RequireManaged {
        view: View,
        is_assumed_size: bool,
        site: Span,
    },
    RegisterKernel {
        stub: String,
        link_name: String,
    },
}
