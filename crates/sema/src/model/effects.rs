//! What a procedure may access, itself or through the procedures that it calls.

use std::collections::BTreeSet;

use super::SymbolId;

/// Its sets hold dummies, and variables from outside the procedure. Each stands for all that it reaches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProcedureEffects {
    pub read: BTreeSet<SymbolId>,
    pub written: BTreeSet<SymbolId>,
    /// It has a statement that allocates, deallocates or points one of these, or a component of one.
    pub reassociated: BTreeSet<SymbolId>,
    /// It calls a procedure whose body is not known, which may read any global variable.
    pub reads_unknown: bool,
    /// That procedure is not pure, so it may also write any.
    pub writes_unknown: bool,
}
