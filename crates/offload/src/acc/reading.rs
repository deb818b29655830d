//! From the clauses as written to a [`Directive`].

use super::*;
use crate::Operator;

#[derive(Clone, Debug)]
pub enum Argument<E> {
    Expr(E),
    Constant(i64),
    Word(String),
    Star,
}

#[derive(Clone, Debug)]
pub struct WrittenClause<E> {
    pub name: ClauseName,
    /// A reduction's.
    pub operator: Option<Operator>,
    /// Each with the word before its colon, as in `zero:`, `devnum:` or `dim:`.
    pub arguments: Vec<(Option<String>, Argument<E>)>,
}

/// What is wrong with the clause at this position, and how to mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Problem {
    pub clause: usize,
    pub what: &'static str,
    pub help: &'static str,
}

type Refused = (&'static str, &'static str);
const NEEDS_ONE: Refused = ("needs one argument", "put one value in parentheses after it");

impl<E> WrittenClause<E> {
    fn has_key(&self, key: &str) -> bool {
        self.arguments.iter().any(|(own, _)| own.as_deref() == Some(key))
    }

    fn check_keys(&self) -> Result<(), Refused> {
        let (known, help): (&[&str], _) = match self.name {
            ClauseName::Data(_) => {
                (&["zero", "readonly"], "use `zero:` or `readonly:`; in place of `always:`, add an `update` directive")
            }
            ClauseName::Wait => (&["devnum", "queues"], "write `wait(devnum: device: queues: list)`, or only the list"),
            ClauseName::Collapse => (&["force"], "write `collapse(n)` or `collapse(force: n)`"),
            _ => return Ok(()),
        };
        let mut keys = self.arguments.iter().filter_map(|(key, _)| key.as_deref());
        if keys.all(|key| known.contains(&key)) { Ok(()) } else { Err(("has a modifier that it does not take", help)) }
    }

    fn exprs(self) -> Result<Vec<E>, Refused> {
        let expr = |(_, argument)| {
            if let Argument::Expr(expr) = argument { Ok(expr) } else { Err(("cannot take `*`", "give a value")) }
        };
        self.arguments.into_iter().map(expr).collect()
    }

    fn list(self) -> Result<Vec<E>, Refused> {
        if self.arguments.is_empty() {
            Err(("needs a list", "put it in parentheses after the clause"))
        } else {
            self.exprs()
        }
    }

    fn at_most_one(self) -> Result<Option<E>, Refused> {
        if self.arguments.len() > 1 { Err(NEEDS_ONE) } else { Ok(self.exprs()?.pop()) }
    }

    fn one(self) -> Result<Option<E>, Refused> {
        self.at_most_one()?.map(Some).ok_or(NEEDS_ONE)
    }

    fn words(&self) -> Vec<&str> {
        self.arguments
            .iter()
            .map(|(_, argument)| if let Argument::Word(word) = argument { word.as_str() } else { "*" })
            .collect()
    }

    fn word(&self) -> Result<Option<String>, Refused> {
        if let [word] = self.words()[..] { Ok(Some(word.into())) } else { Err(NEEDS_ONE) }
    }
}

fn positive(value: i64) -> Result<u32, Refused> {
    u32::try_from(value)
        .ok()
        .filter(|value| *value > 0)
        .ok_or(("needs a positive number", "give a constant of at least 1"))
}

/// Whether a `device_type` clause names the devices that we compile for.
fn is_ours(word: &str) -> bool {
    matches!(word, "nvidia" | "acc_device_nvidia" | "tesla" | "gpu")
}

impl<E> Directive<E> {
    pub fn read(kind: Kind, clauses: Vec<WrittenClause<E>>) -> Result<Self, Problem> {
        let selects = |clause: &WrittenClause<E>| {
            clause.name == ClauseName::DeviceType && !matches!(kind, Kind::Init | Kind::Set | Kind::Shutdown)
        };
        let named = clauses.iter().any(|clause| selects(clause) && clause.words().into_iter().any(is_ours));
        let mut directive = Directive::new(kind);
        let (mut applies, mut replaces_spread) = (true, false);
        for (position, clause) in clauses.into_iter().enumerate() {
            if selects(&clause) {
                applies = clause.words().into_iter().any(|word| if named { is_ours(word) } else { word == "*" });
                replaces_spread = applies;
            } else if applies {
                if matches!(clause.name, ClauseName::Spread(_) | ClauseName::Order(Order::Seq))
                    && std::mem::take(&mut replaces_spread)
                {
                    directive.spread.retain(|spread| {
                        clause.name != ClauseName::Order(Order::Seq) && clause.name != ClauseName::Spread(spread.level)
                    });
                    directive.order = directive.order.filter(|order| *order != Order::Seq);
                }
                directive.add(clause).map_err(|(what, help)| Problem { clause: position, what, help })?;
            }
        }
        Ok(directive)
    }

    fn add(&mut self, clause: WrittenClause<E>) -> Result<(), Refused> {
        use ClauseName as C;
        let is_bare = matches!(clause.name, C::Order(_) | C::Atomic(_) | C::Finalize | C::IfPresent | C::NoHost);
        if is_bare && !clause.arguments.is_empty() {
            return Err(("takes no arguments", "remove the parentheses"));
        }
        clause.check_keys()?;
        match clause.name {
            C::Data(action) => {
                let zero = clause.has_key("zero");
                self.data.extend(clause.list()?.into_iter().map(|item| DataItem {
                    action,
                    item,
                    zero,
                    implicit: false,
                    is_estimate: false,
                }));
            }
            C::Spread(level) => self.add_spread(level, clause)?,
            C::Order(order) => self.order = Some(order),
            C::Atomic(kind) => self.atomic = kind,
            C::If if self.condition.is_some() => return Err(("is given twice", "join the conditions in one clause")),
            C::If => self.condition = clause.one()?,
            C::OnHost => self.on_host = Some(clause.at_most_one()?),
            C::Async => self.queue = Some(clause.at_most_one()?),
            C::Wait => self.add_wait(clause)?,
            C::Default => {
                self.default = Some(match clause.words()[..] {
                    ["none"] => DefaultData::None,
                    ["present"] => DefaultData::Present,
                    _ => return Err(("takes `none` or `present`", "write `default(none)` or `default(present)`")),
                });
            }
            C::NumGangs if clause.arguments.len() > 3 => {
                return Err(("has more than three dimensions", "give at most three"));
            }
            C::NumGangs => self.num_gangs = clause.list()?,
            C::NumWorkers => self.num_workers = clause.one()?,
            C::VectorLength => self.vector_length = clause.one()?,
            C::Private => self.private.extend(clause.list()?),
            C::FirstPrivate => self.firstprivate.extend(clause.list()?),
            C::Reduction => {
                let operator = clause
                    .operator
                    .ok_or(("needs an operator", "write it before a colon, as in `reduction(+: total)`"))?;
                self.reductions.extend(clause.list()?.into_iter().map(|variable| (operator, variable)));
            }
            C::Collapse => {
                let [(_, Argument::Constant(depth))] = clause.arguments[..] else { return Err(NEEDS_ONE) };
                (self.depth, self.forced) = (positive(depth)?.max(self.tile.len() as u32), clause.has_key("force"));
            }
            C::Tile => {
                let size = |(_, size): &(_, Argument<E>)| {
                    if let Argument::Constant(size) = size { positive(*size).map(Some) } else { Ok(None) }
                };
                self.tile = clause.arguments.iter().map(size).collect::<Result<_, _>>()?;
                self.depth = self.depth.max(self.tile.len() as u32);
            }
            C::Finalize => self.finalize = true,
            C::IfPresent => self.if_present = true,
            C::DeviceType => self.device_types.extend(clause.words().into_iter().map(String::from)),
            C::DeviceNum => self.device_num = clause.one()?,
            C::DefaultAsync => self.default_async = clause.one()?,
            C::RoutineName => self.routine = clause.word()?,
            C::Bind => self.bind = clause.word()?,
            C::NoHost => self.no_host = true,
        }
        if self.order == Some(Order::Seq) && !self.spread.is_empty() {
            return Err(("contradicts another", "use `seq`, or `gang`, `worker` and `vector`, but not both"));
        }
        Ok(())
    }

    fn add_wait(&mut self, clause: WrittenClause<E>) -> Result<(), Refused> {
        let has_device = clause.has_key("devnum");
        let mut queues = clause.exprs()?;
        let device = has_device.then(|| queues.remove(0));
        match &mut self.wait {
            None => self.wait = Some(Wait { device, queues }),
            Some(earlier) if has_device || earlier.device.is_some() => {
                return Err((
                    "is repeated, with `devnum:`",
                    "wait for the other device by a `wait` directive before this",
                ));
            }
            // No list stands for every queue.
            Some(earlier) if earlier.queues.is_empty() || queues.is_empty() => earlier.queues.clear(),
            Some(earlier) => earlier.queues.extend(queues),
        }
        Ok(())
    }

    fn add_spread(&mut self, level: Level, clause: WrittenClause<E>) -> Result<(), Refused> {
        let mut spread = Spread { level, size: None, dimension: 1 };
        for (key, argument) in clause.arguments {
            match (key.as_deref(), argument) {
                (Some("dim"), Argument::Constant(dimension @ 1..=3)) => spread.dimension = dimension as u8,
                // The same loop always gets the same schedule, which is all that `static` promises.
                (Some("static"), _) => {}
                (None | Some("num" | "length"), Argument::Expr(size)) => spread.size = Some(size),
                _ => return Err(("has an argument that it does not take", "give a size, or `dim:` with 1, 2 or 3")),
            }
        }
        self.spread.push(spread);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clause(name: ClauseName, arguments: Vec<Argument<u32>>) -> WrittenClause<u32> {
        WrittenClause {
            name,
            operator: None,
            arguments: arguments.into_iter().map(|argument| (None, argument)).collect(),
        }
    }

    #[test]
    fn clauses_for_our_device_replace_the_general_ones() {
        let length = |lanes| clause(ClauseName::VectorLength, vec![Argument::Expr(lanes)]);
        let on = |device: &str| clause(ClauseName::DeviceType, vec![Argument::Word(device.into())]);
        let clauses = vec![length(1), on("nvidia"), length(2), on("radeon"), length(3), on("*"), length(4)];
        assert_eq!(Directive::read(Kind::Compute(Compute::Parallel), clauses).unwrap().vector_length, Some(2));
    }

    #[test]
    fn a_wait_for_all_queues_includes_any_other() {
        let awaited = |lists: [&[u32]; 2]| {
            let waits = lists.map(|list| clause(ClauseName::Wait, list.iter().map(|it| Argument::Expr(*it)).collect()));
            Directive::read(Kind::Update, waits.into()).unwrap().wait.unwrap().queues
        };
        assert_eq!(awaited([&[1], &[2]]), [1, 2]);
        assert!(awaited([&[], &[2]]).is_empty() && awaited([&[1], &[]]).is_empty());
    }

    #[test]
    fn a_loop_cannot_be_both_sequential_and_parallel() {
        let clauses =
            vec![clause(ClauseName::Spread(Level::Gang), vec![]), clause(ClauseName::Order(Order::Seq), vec![])];
        assert_eq!(Directive::read(Kind::Loop, clauses).unwrap_err().clause, 1);
    }
}
