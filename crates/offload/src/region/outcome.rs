//! What the planner decides.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Datum, Loop, Node, Region};
use crate::Operator;
use crate::acc::{DataAction, Level};

#[derive(Clone, Debug)]
pub struct Plan<At> {
    /// In order. A routine has none.
    pub kernels: Vec<Kernel>,
    /// The loops that are spread, by the `id` of each nest's outermost loop.
    pub nests: BTreeMap<usize, Nest>,
    /// Why loops run in order, where no clause says that they must.
    pub obstacles: BTreeMap<usize, Obstacle<At>>,
    /// The loops that were proved to be parallel.
    pub proved: Vec<usize>,
    /// Parents come before their members.
    pub implicit: Vec<Implicit<At>>,
    pub problems: Vec<Problem<At>>,
}

#[derive(Clone, Debug, Default)]
pub struct Kernel {
    /// The positions of the loops around it, outermost first. The host runs those, and their conditional jumps.
    pub within: Vec<usize>,
    /// Positions in the body of the last of them, or else of the region.
    pub statements: Range<usize>,
    pub width: Width,
    pub private: Vec<Datum>,
    pub firstprivate: Vec<Datum>,
    pub reductions: Vec<(Operator, Datum)>,
    /// Shared scalars that it copies at its start, works on, and stores at its end.
    pub staged: Vec<Datum>,
}

impl Kernel {
    pub fn host_loops<'r, At>(&self, region: &'r Region<At>) -> impl Iterator<Item = &'r Loop<At>> {
        self.within.iter().scan(&region.body, |block, at| {
            let Node::Loop(looped) = &block[*at] else { return None };
            *block = &looped.body;
            Some(&**looped)
        })
    }

    pub fn block<'r, At>(&self, region: &'r Region<At>) -> &'r [Node<At>] {
        &self.host_loops(region).last().map_or(&region.body, |looped| &looped.body)[self.statements.clone()]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Width {
    #[default]
    OneThread,
    OneGang,
    Gangs,
}

/// Tightly nested rectangular loops.
#[derive(Clone, Debug, Default)]
pub struct Nest {
    /// The loops, in the order to run them, outermost first.
    pub order: Vec<usize>,
    /// How many of them are spread. The rest run in order within each iteration.
    pub depth: usize,
    /// Highest first, each with its dimension.
    pub levels: Vec<(Level, u8)>,
    pub tiled: bool,
    pub scalars: Scalars,
}

/// How the iterations of a loop keep what they assign.
#[derive(Clone, Debug, Default)]
pub struct Scalars {
    pub private: Vec<Datum>,
    pub copies: Vec<OwnCopy>,
    pub reductions: Vec<Reduction>,
}

/// A private scalar that is tied to the variable outside the loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OwnCopy {
    pub datum: Datum,
    /// Each iteration starts with the outer value.
    pub initialised: bool,
    pub stored: Stored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    Never,
    ByLastIteration,
    WhenAssigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduction {
    pub operator: Operator,
    pub datum: Datum,
    pub implicit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Implicit<At> {
    pub datum: Datum,
    pub action: DataAction,
    /// Its first use.
    pub at: At,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Obstacle<At> {
    /// One iteration may write what another uses.
    Dependence {
        datum: Datum,
        write: At,
        other: At,
        kind: DependenceKind,
    },
    LastValue(Datum, At),
    Call(String, At),
    Ordered(&'static str, At),
    LeftEarly(At),
    NotCounted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DependenceKind {
    Scalar,
    Subscripts,
    /// A subscript is not affine.
    Unknown,
    /// With this other variable.
    Alias(Datum),
    /// Every iteration uses the same elements.
    Scratch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Problem<At> {
    /// A loop, or a call of the named routine, needs a level that the loop at `taken_by` or the routine leaves no room for.
    LevelTaken {
        at: At,
        level: Level,
        routine: Option<String>,
        taken_by: Option<At>,
    },
    /// The loop at `by` asks for a level that a routine called within it needs, and goes without.
    LevelYielded {
        at: At,
        level: Level,
        routine: String,
        by: At,
    },
    LeavesParallelLoop(At),
    TooFewLoops {
        at: At,
        wanted: usize,
        found: usize,
    },
    /// Under `default(none)`.
    NoClause(Datum, At),
    /// A loop that is said to be independent seems to pass this scalar between iterations.
    CarriedScalar(Datum, At),
    /// The store goes to an implicitly private copy of this scalar, and the host reads the original afterwards.
    DiscardedStore(Datum, At),
}
