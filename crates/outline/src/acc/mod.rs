//! OpenACC's compute constructs and routines, from the explicit form to device code.
//!
//! A gang is a block. All the threads of a [`Team`] run its scalar code together, each on its own copy of the private
//! variables. One of them does what must happen only once, between barriers, and the variables that it changes for the
//! others are kept where the whole team can see them.

mod atomic;
mod calls;
mod effects;
pub mod inner_sums;
pub mod plan;
mod privates;
mod region;
mod routine;
mod sharing;
mod sizes;
mod spread;
mod storage;
mod team;
mod totals;
pub mod tree;

use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_diagnostics::progress::{self, Stage};
use fortlift_diagnostics::{Diagnostic, Span};
use fortlift_offload::Team;
use fortlift_offload::acc::Kind;
use fortlift_sema::*;

use crate::Outliner;
use crate::build::At;

/// For generated statements. They take the blame of the construct around them, and no `exit` can mean them.
const MADE: At = At(Span::NONE);

impl Outliner<'_> {
    /// Makes the kernels of each compute construct, and the device version of each routine.
    pub(crate) fn outline_regions(&mut self) {
        for scope in self.program.scope_ids() {
            let runs_on = self.program.runs_on(scope);
            self.scope = scope;
            progress::at(Stage::Outlining, self.map, self.program[scope].span);
            let mut regions = Vec::new();
            if runs_on.has_host_code() {
                find_regions(&self.program[scope].body, &mut regions);
            }
            regions.retain(|(head, _)| self.offloads.host_execution(*head).is_none());
            for (head, outer) in regions {
                progress::at(Stage::Outlining, self.map, head);
                let mut kernels = Vec::new();
                for stmt in inner_constructs(&outer.body) {
                    match self.region_kernel(stmt, &outer) {
                        Ok(kernel) => kernels.push(kernel),
                        Err(error) => self.diagnostics.push(*error),
                    }
                }
                self.offloads.regions.insert(head, kernels);
            }
            if runs_on.has_device_code()
                && let Err(error) = self.device_version()
            {
                self.diagnostics.push(*error);
            }
        }
    }
}

/// Those of a region in the explicit form, in order.
fn inner_constructs(steps: &[Stmt]) -> Vec<&Stmt> {
    let each = steps.iter().flat_map(|step| match &step.kind {
        StmtKind::Do(looped) => inner_constructs(&looped.body),
        StmtKind::Acc(_) => vec![step],
        _ => Vec::new(),
    });
    each.collect()
}

fn find_regions(block: &[Stmt], found: &mut Vec<(Span, Acc)>) {
    for stmt in block {
        match &stmt.kind {
            StmtKind::Acc(acc) if matches!(acc.directive.kind, Kind::Compute(_)) => {
                found.push((stmt.head, (**acc).clone()));
            }
            _ => stmt.blocks().into_iter().for_each(|block| find_regions(block, found)),
        }
    }
}

fn unsupported(at: Span, what: impl std::fmt::Display, help: impl Into<String>) -> Box<Diagnostic> {
    Box::new(Diagnostic::error(UNSUPPORTED, at, format!("{what} is not supported"), help))
}
