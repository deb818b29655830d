//! Which values are still needed, and the steps by which a scalar is classified.

use std::collections::BTreeMap;

use super::*;
use crate::{Arm, Step};

/// The variables whose present value may yet be read.
#[derive(Default)]
pub(super) struct Liveness {
    pub after_loops: BTreeMap<usize, Data>,
    at_marks: BTreeMap<usize, Data>,
    at_labels: Data,
    /// Any possible store ends a value's liveness, and jumps to labels are not followed.
    is_optimistic: bool,
    /// Before each statement of the outermost block, and then at its end.
    pub between: Vec<Data>,
}

/// What is live at each [`Node::Mark`], if nothing is at the end of `body`.
pub fn live_at_marks<At>(body: &[Node<At>]) -> BTreeMap<usize, Data> {
    Liveness::of(body, Data::new()).at_marks
}

/// What is read after each [`Node::Mark`] with no possible store in between. This is for warnings: it misses reads.
pub fn certain_reads_at_marks<At>(body: &[Node<At>]) -> BTreeMap<usize, Data> {
    let mut liveness = Liveness { is_optimistic: true, ..Liveness::default() };
    liveness.before(body, Data::new(), &Data::new(), true);
    liveness.at_marks
}

/// What `block` may read before it assigns it.
pub(super) fn exposed<At>(block: &[Node<At>]) -> Data {
    Liveness::of(block, Data::new()).between.swap_remove(0)
}

impl Liveness {
    fn before_action<At>(&self, action: &Action<At>, live: &mut Data) {
        for reference in action.references.iter().rev() {
            match reference.mode {
                Mode::Write | Mode::Saturate(_) | Mode::Lend if self.is_optimistic => live.remove(&reference.datum),
                Mode::Inquire if self.is_optimistic => false,
                Mode::Write | Mode::Saturate(_) if reference.whole => live.remove(&reference.datum),
                Mode::Write | Mode::Saturate(_) => false,
                _ => live.insert(reference.datum),
            };
        }
    }

    pub fn of<At>(body: &[Node<At>], at_end: Data) -> Self {
        Self::within(body, at_end, &Data::new())
    }

    /// What is live before each statement of a loop's body, and then at its end.
    pub fn between_in<At>(&self, looped: &Loop<At>) -> Vec<Data> {
        let mut at_end = &self.after_loops[&looped.id] | &exposed(&looped.body);
        if looped.counter.is_none() {
            self.before_action(&looped.header, &mut at_end);
        }
        Self::within(&looped.body, at_end.clone(), &at_end).between
    }

    fn within<At>(body: &[Node<At>], at_end: Data, around: &Data) -> Self {
        let mut liveness = Liveness::default();
        // The first pass finds what is live at labels, which jumps from anywhere may reach.
        for _ in 0..1 + usize::from(nodes(body).iter().any(|node| matches!(node, Node::Label))) {
            let mut live = at_end.clone();
            liveness.between = vec![live.clone()];
            for node in body.iter().rev() {
                live = liveness.before(std::slice::from_ref(node), live, around, true);
                liveness.between.push(live.clone());
            }
            liveness.between.reverse();
        }
        liveness
    }

    /// `around` is live at the ends of the enclosing loops and of their iterations.
    fn before<At>(&mut self, block: &[Node<At>], mut live: Data, around: &Data, records: bool) -> Data {
        for node in block.iter().rev() {
            if self.is_optimistic && !node.blocks().is_empty() {
                if records {
                    self.before_node(node, live.clone(), around, true);
                }
                let unchanged = &live - &written(std::slice::from_ref(node));
                live = self.before_node(node, unchanged, around, false);
            } else {
                live = self.before_node(node, live, around, records);
            }
        }
        live
    }

    fn before_node<At>(&mut self, node: &Node<At>, mut live: Data, around: &Data, records: bool) -> Data {
        match node {
            Node::Action(_) => {}
            Node::Jump { .. } if self.is_optimistic => {}
            Node::Jump { to_label: true } => live.extend(&self.at_labels),
            Node::Jump { to_label: false } => live.extend(around),
            Node::Label => self.at_labels.extend(&live),
            Node::Mark(mark) => self.at_marks.extend(records.then(|| (*mark, live.clone()))),
            Node::Branch(branch) => {
                let after = if branch.complete { std::mem::take(&mut live) } else { live.clone() };
                for arm in &branch.arms {
                    live.extend(self.before(arm, after.clone(), around, records));
                }
                live.retain(|datum| !branch.locals.contains(datum));
            }
            Node::Loop(looped) => {
                let mut needed = self.before(&looped.body, Data::new(), &Data::new(), false);
                if looped.counter.is_none() {
                    self.before_action(&looped.header, &mut needed);
                }
                let leaving = if looped.left_early.is_some() { around } else { &Data::new() };
                if records {
                    self.after_loops.insert(looped.id, &live | leaving);
                    let at_end = &(&live | &needed) | leaving;
                    self.before(&looped.body, at_end.clone(), &at_end, true);
                }
                live.extend(needed.iter().filter(|datum| !looped.clauses.private.contains(datum)).chain(leaving));
                looped.index().map(|index| live.remove(&index));
            }
        }
        node.action().into_iter().for_each(|action| self.before_action(action, &mut live));
        live
    }
}

/// A statement of `block` that is under no condition, though perhaps in a loop, stores to `datum`.
pub(super) fn stores_unconditionally<At>(block: &[Node<At>], datum: Datum) -> bool {
    block.iter().any(|node| match node {
        Node::Action(action) => {
            action.references.iter().any(|one| one.datum == datum && matches!(one.mode, Mode::Write | Mode::Update(_)))
        }
        Node::Branch(branch) => branch.complete && branch.arms.iter().all(|arm| stores_unconditionally(arm, datum)),
        Node::Loop(looped) => stores_unconditionally(&looped.body, datum),
        Node::Jump { .. } | Node::Label | Node::Mark(_) => false,
    })
}

/// Every way through `block`, which has no jumps, assigns all of `datum`.
pub(super) fn always_assigns<At>(block: &[Node<At>], datum: Datum) -> bool {
    block.iter().any(|node| match node {
        Node::Action(action) => action.references.iter().any(|reference| {
            reference.datum == datum && reference.whole && matches!(reference.mode, Mode::Write | Mode::Saturate(_))
        }),
        Node::Branch(branch) => branch.complete && branch.arms.iter().all(|arm| always_assigns(arm, datum)),
        Node::Loop(_) | Node::Jump { .. } | Node::Label | Node::Mark(_) => false,
    })
}

/// The uses of one variable, for [`crate::classify`].
pub(super) struct Steps {
    datum: Datum,
    /// An inner loop may not run at all.
    cautious: bool,
    conditions: usize,
}

impl Steps {
    pub fn of<At: Copy>(block: &[Node<At>], datum: Datum, cautious: bool) -> Vec<Step<At>> {
        Steps { datum, cautious, conditions: 0 }.block(block)
    }

    fn arm<At>(&mut self, steps: Vec<Step<At>>) -> Arm<At> {
        self.conditions += 1;
        Arm { condition: self.conditions, uniform: false, counts_passes: false, steps }
    }

    fn block<At: Copy>(&mut self, block: &[Node<At>]) -> Vec<Step<At>> {
        let datum = self.datum;
        let mut steps = Vec::new();
        for node in block {
            let own = node.action().into_iter().flat_map(|action| &action.references);
            steps.extend(own.filter(|reference| reference.datum == datum).filter_map(|reference| {
                Some(match reference.mode {
                    Mode::Inquire => return None,
                    Mode::Read => Step::Read(datum, reference.at),
                    Mode::Write | Mode::Saturate(_) if reference.whole => Step::Write(datum),
                    Mode::Update(operator) if reference.whole => Step::Update(datum, operator, reference.at),
                    _ => Step::Lend(datum),
                })
            }));
            match node {
                Node::Action(_) | Node::Mark(_) => {}
                Node::Jump { .. } => steps.push(Step::Leave),
                Node::Label => steps.push(Step::Label),
                Node::Branch(branch) => {
                    let arms: Vec<_> = branch.arms.iter().map(|arm| self.block(arm)).collect();
                    let arms = arms.into_iter().map(|arm| self.arm(arm)).collect();
                    steps.push(Step::Choice { arms, complete: branch.complete });
                }
                Node::Loop(looped) => self.repeat(looped, &mut steps),
            }
        }
        steps
    }

    fn repeat<At: Copy>(&mut self, looped: &Loop<At>, steps: &mut Vec<Step<At>>) {
        let datum = self.datum;
        if let Some((operator, _)) = looped.clauses.reductions.iter().find(|(_, reduced)| *reduced == datum) {
            steps.push(Step::Update(datum, *operator, looped.at));
        } else if !looped.clauses.private.contains(&datum) {
            steps.extend((looped.index() == Some(datum)).then_some(Step::Write(datum)));
            let repeat = Step::Repeat(self.block(&looped.body));
            steps.push(match self.cautious && looped.trips().is_none_or(|trips| trips == 0) {
                true => Step::Choice { arms: vec![self.arm(vec![repeat])], complete: false },
                false => repeat,
            });
        }
    }
}
