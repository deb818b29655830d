//! The messages for what is wrong with a region.

use fortlift_diagnostics::codes::outline::*;
use fortlift_diagnostics::{Diagnostic, Location};

use super::{Problem, Region, RegionKind};
use crate::acc::Level;
use crate::remarks::Notation;

pub fn problem_diagnostic<At: Copy>(
    problem: &Problem<At>,
    region: &Region<At>,
    notation: Notation,
    located: impl Fn(At) -> Location,
) -> Diagnostic {
    let Notation { sentinel, next_iteration, .. } = notation;
    match *problem {
        Problem::LevelTaken { at, level, ref routine, taken_by } => {
            let level = level.name();
            let what = routine
                .as_ref()
                .map_or(format!("a `{level}` loop"), |name| format!("a call of `{name}`, a `{level}` routine,"));
            let Some(outer) = taken_by else {
                let own = if let RegionKind::Routine(own) = region.kind { own } else { Level::Seq }.name();
                let help = format!("declare this procedure `{sentinel} routine {level}`");
                return Diagnostic::error(
                    LEVEL_IN_USE,
                    located(at),
                    format!("{what} cannot be in a `{own}` routine"),
                    help,
                );
            };
            let title = format!("{what} cannot be inside a loop of the same level or a lower one");
            let help =
                "use `gang`, `worker` and `vector` in that order from the outside in, each once; or remove the clauses";
            Diagnostic::error(LEVEL_IN_USE, located(at), title, help)
                .label(located(outer), "this loop leaves no room for it")
        }
        Problem::LevelYielded { at, level, ref routine, by } => {
            let level = level.name();
            let title = format!(
                "`{routine}` is a `{level}` routine, so the loop around this call cannot use that level or a lower one"
            );
            let help = "remove those levels from the loop's directive, or give the routine a lower one";
            Diagnostic::warning(LEVEL_IN_USE, located(at), title, help)
                .label(located(by), "this loop runs without them")
        }
        Problem::LeavesParallelLoop(at) => Diagnostic::error(
            BRANCH_OUT_OF_REGION,
            located(at),
            "this statement would leave a loop whose iterations run at once",
            format!("use `{next_iteration}` to end one iteration, or mark the loop `{sentinel} loop seq`"),
        ),
        Problem::TooFewLoops { at, wanted, found } => Diagnostic::error(
            NOT_A_PARALLEL_LOOP,
            located(at),
            format!("the directive governs {wanted} nested loops, and this nest has {found}"),
            format!("write `collapse({found})`, or give `tile` no more sizes than that"),
        ),
        Problem::NoClause(datum, at) => {
            let name = &region.data[datum].name;
            let title = format!("`{name}` is in no clause, and the region has `default(none)`");
            match region.data[datum].scalar {
                true => Diagnostic::warning(
                    NO_DATA_CLAUSE,
                    located(at),
                    title,
                    format!("add `firstprivate({name})` or `copy({name})`"),
                ),
                false => Diagnostic::error(
                    NO_DATA_CLAUSE,
                    located(at),
                    title,
                    format!("add `copy({name})` or `present({name})`"),
                ),
            }
        }
        Problem::DiscardedStore(datum, at) => {
            let (name, is_index) = (&region.data[datum].name, region.data[datum].counts);
            let (rule, help) = match is_index {
                true => (
                    "a loop index is private in a compute region",
                    format!("assign `{name}` to a variable in a `copy` clause, or add `private({name})` if intended"),
                ),
                false => (
                    "a scalar without a clause is `firstprivate` in `parallel` and `serial`",
                    format!("add a `reduction` clause or `copy({name})`, or `firstprivate({name})` if intended"),
                ),
            };
            let title = format!("the host will not see this value of `{name}`, since {rule}");
            Diagnostic::warning(LOST_ASSIGNMENT, located(at), title, help)
        }
        Problem::CarriedScalar(datum, at) => {
            let name = &region.data[datum].name;
            Diagnostic::warning(
                PERHAPS_CARRIED_SCALAR,
                located(at),
                format!("`{name}` seems to carry its value from one iteration to the next, but they run at once"),
                format!("assign `{name}` in each iteration before it is used, or mark the loop `seq`"),
            )
        }
    }
}
