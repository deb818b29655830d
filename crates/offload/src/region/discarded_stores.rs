//! Finds stores to scalars that OpenACC's implicit rules make private, where the host seems to need the value.

use super::*;

/// Returns a problem for the first such store to each scalar. A clause that the user wrote is taken as intended.
pub(super) fn find_discarded_stores<At: Copy>(region: &Region<At>, shared: &Data) -> Vec<Problem<At>> {
    let mut excluded = shared.clone();
    for looped in loops(&region.body) {
        excluded.extend(&looped.clauses.private);
        excluded.extend(looped.clauses.reductions.iter().map(|(_, datum)| datum));
    }
    for node in nodes(&region.body) {
        if let Node::Branch(branch) = node {
            excluded.extend(&branch.locals);
        }
    }
    let mut problems = Vec::new();
    for datum in &written(&region.body) - &excluded {
        let variable = &region.data[datum];
        let uses: Vec<_> = references(&region.body).filter(|reference| reference.datum == datum).collect();
        let is_write_only = uses.iter().all(|one| matches!(one.mode, Mode::Write | Mode::Saturate(_)));
        let is_needed = variable.is_read_by_host || variable.outlives && is_write_only && !variable.counts;
        let counted = loops(&region.body).find(|looped| looped.index() == Some(datum)).map(|looped| looped.at);
        let store = counted.or_else(|| uses.iter().find(|one| one.mode.writes()).map(|one| one.at));
        if let Some(at) = store.filter(|_| is_needed && variable.home == Home::Host) {
            problems.push(Problem::DiscardedStore(datum, at));
        }
    }
    problems
}
