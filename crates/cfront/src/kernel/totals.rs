//! Reductions in a fixed order: over a team after each loop, and over the gangs in a second kernel.

use fortlift_abi::SHARED_ADDRESS_SPACE;
use fortlift_abi::c::ArgumentKind;
use fortlift_backend::ir::{Opcode, Predicate, RealPredicate, Type, Value};
use fortlift_diagnostics::Diagnostic;
use fortlift_diagnostics::codes::outline::BAD_REDUCTION;
use fortlift_offload::region::{Datum, Spelling};
use fortlift_offload::{BLOCK_THREADS, Domain, Identity, Operator, Team};

use super::Writer;
use super::bindings::Extent;
use super::emit::{At, Emit};
use super::storage::rounded;
use crate::Refusable;
use crate::analysis::shape::Scope;
use crate::analysis::types::Number;
use crate::analysis::updates::{NanRule, Update};
use crate::remarks::InC;

const LARGEST_NUMBER_BYTES: i64 = 16;

/// One number within each element of a reduced variable.
#[derive(Clone, Copy)]
struct Term {
    offset: u64,
    number: Number,
    operator: Operator,
    /// A maximum or minimum that the compiler found, which leaves a variable that starts as a NaN unchanged.
    keeps_nan: bool,
}

/// One team's part of a reduction.
pub struct Accumulator {
    pub datum: Datum,
    /// Where its total goes, if the variable does not tell: at first a marker, and then an address.
    pub element: Option<Value>,
    address: Value,
    extent: Extent,
    terms: Vec<Term>,
    stride: u64,
}

/// A reduction over the gangs, which each leave their part in a buffer.
pub struct Total {
    accumulator: Accumulator,
    part: Value,
    buffer: usize,
    /// From the variable's start, as the host has it.
    offset: Value,
}

impl Term {
    fn new(offset: u64, number: Number, operator: Operator) -> Option<Term> {
        let operator = match (number, operator) {
            (Number::Boolean, Operator::Add | Operator::Max | Operator::BitOr) => Operator::Or,
            (Number::Boolean, Operator::Multiply | Operator::Min | Operator::BitAnd) => Operator::And,
            _ => operator,
        };
        let term = Term { offset, number, operator, keeps_nan: false };
        term.identity().map(|_| term)
    }

    fn identity(self) -> Option<Identity> {
        self.operator.identity(match (self.number, self.operator) {
            (Number::Complex(_), _) => Domain::Complex,
            (_, Operator::And | Operator::Or) => Domain::Boolean,
            (Number::Real(_), _) => Domain::Real,
            (Number::Signed(bytes @ ..=8), _) => Domain::Signed { bits: 8 * bytes as u32 },
            (Number::Unsigned(..=8), Operator::Max) => return Some(Identity::Integer(0)),
            (Number::Unsigned(..=8), Operator::Min) => return Some(Identity::Integer(-1)),
            (Number::Unsigned(..=8) | Number::Boolean, _) => Domain::Signed { bits: 8 },
            _ => return None,
        })
    }

    /// The type of each part, and how many there are.
    fn parts(self, at: &At) -> (Type, u64) {
        match self.number {
            Number::Signed(bytes) | Number::Unsigned(bytes) => (at.module.int(8 * bytes as u32), 1),
            Number::Boolean => (at.module.int(8), 1),
            Number::Real(bytes) => (at.module.real(bytes), 1),
            Number::Complex(bytes) => (at.module.real(bytes), 2),
        }
    }

    fn nothing(self, at: &At) -> Vec<Value> {
        let (ty, count) = self.parts(at);
        let first = match self.identity() {
            Some(Identity::Real(value)) => ty.real(value),
            Some(Identity::Integer(value)) => ty.signed(value as i64),
            Some(Identity::Boolean(true)) if ty.is_real() => ty.real(1.0),
            Some(Identity::Boolean(true)) => ty.constant(1),
            _ => ty.zero(),
        };
        [first, ty.zero()][..count as usize].to_vec()
    }

    fn load(self, at: &At, address: Value) -> Vec<Value> {
        let (ty, count) = self.parts(at);
        (0..count).map(|part| at.builder.load(ty, at.builder.offset(address, part * at.module.size_of(ty)))).collect()
    }

    fn store(self, at: &At, value: &[Value], address: Value) {
        (0..).zip(value).for_each(|(part, it)| {
            at.builder.store(*it, at.builder.offset(address, part * at.module.size_of(it.ty())))
        });
    }

    fn apply(self, at: &At, left: &[Value], right: &[Value]) -> Vec<Value> {
        use Opcode::*;
        let (builder, ty, (one, other)) = (&at.builder, left[0].ty(), (left[0], right[0]));
        let by_kind = |integer, real| if ty.is_real() { real } else { integer };
        let truth = |value: Value| match ty.is_real() {
            true => builder.compare_reals(RealPredicate::LLVMRealUNE, value, ty.zero()),
            false => builder.compare(Predicate::LLVMIntNE, value, ty.zero()),
        };
        let logical =
            |opcode| builder.cast(by_kind(LLVMZExt, LLVMUIToFP), builder.binary(opcode, truth(one), truth(other)), ty);
        let extreme = |names: [&str; 3]| {
            let name = names[if ty.is_real() { 2 } else { matches!(self.number, Number::Unsigned(_)).into() }];
            builder.call(at.module.intrinsic(name, &[ty]), &[one, other])
        };
        vec![match self.operator {
            Operator::Add => {
                return left
                    .iter()
                    .zip(right)
                    .map(|(one, other)| builder.binary(by_kind(LLVMAdd, LLVMFAdd), *one, *other))
                    .collect();
            }
            Operator::Multiply if left.len() == 2 => {
                let product = |one: usize, other: usize| builder.binary(LLVMFMul, left[one], right[other]);
                return vec![
                    builder.binary(LLVMFSub, product(0, 0), product(1, 1)),
                    builder.binary(LLVMFAdd, product(0, 1), product(1, 0)),
                ];
            }
            Operator::Multiply => builder.binary(by_kind(LLVMMul, LLVMFMul), one, other),
            Operator::Max if self.keeps_nan => {
                builder.select(builder.compare_reals(RealPredicate::LLVMRealOGT, other, one), other, one)
            }
            Operator::Min if self.keeps_nan => {
                builder.select(builder.compare_reals(RealPredicate::LLVMRealOLT, other, one), other, one)
            }
            Operator::Max => extreme(["llvm.smax", "llvm.umax", "llvm.maxnum"]),
            Operator::Min => extreme(["llvm.smin", "llvm.umin", "llvm.minnum"]),
            Operator::BitAnd => builder.binary(LLVMAnd, one, other),
            Operator::BitOr => builder.binary(LLVMOr, one, other),
            Operator::BitXor | Operator::NotEquivalent | Operator::Equivalent => builder.binary(LLVMXor, one, other),
            Operator::And => logical(LLVMAnd),
            Operator::Or => logical(LLVMOr),
        }]
    }

    fn add_to(self, at: &At, value: &[Value], address: Value) {
        self.store(at, &self.apply(at, &self.load(at, address), value), address);
    }
}

impl Accumulator {
    pub fn of_element(self, marker: Value) -> Accumulator {
        Accumulator { element: Some(marker), ..self }
    }

    /// Visits each number with its offset. The elements are taken from `share.0` in steps of `share.1`.
    fn each<'m>(
        &self,
        emit: &mut Emit<'m>,
        share: (Value, Value),
        bytes: Value,
        mut visit: impl FnMut(&mut Emit<'m>, Term, Value),
    ) {
        let stride = emit.at().long(self.stride as i64);
        emit.count(share, emit.at().over(bytes, stride), |emit, element| {
            for term in &self.terms {
                let at = emit.at();
                visit(emit, *term, at.plus(at.times(element, stride), at.long(term.offset as i64)));
            }
        });
    }

    fn each_in_order<'m>(&self, emit: &mut Emit<'m>, visit: impl FnMut(&mut Emit<'m>, Term, Value)) {
        self.each(emit, (emit.at().long(0), emit.at().long(1)), self.extent.bytes.device, visit);
    }

    pub fn start(&self, emit: &mut Emit) {
        self.each_in_order(emit, |emit, term, offset| {
            let at = emit.at();
            term.store(&at, &term.nothing(&at), at.builder.displace(self.address, offset));
        });
    }
}

impl<'a> Writer<'_, 'a> {
    /// The stores of this kernel that update `datum` by `operator`.
    fn get_updates(&self, datum: Datum, operator: Operator) -> impl Iterator<Item = (&Value, &Update)> {
        let summary = &self.planned.summary;
        let uses = summary.uses.iter().filter(move |it| it.datum == datum && self.blocks.contains(&it.block));
        uses.filter_map(|it| summary.updates.get_key_value(&it.user)).filter(move |(_, it)| it.operator == operator)
    }

    /// An implicit reduction is of a scalar, whose update tells its type if nothing else does.
    fn number_updated(&self, datum: Datum, operator: Operator) -> Option<Number> {
        let (store, update) = self.get_updates(datum, operator).next()?;
        let (ty, bytes) = (store.operand(0).ty(), self.planned.summary.entries[datum].bytes?);
        Some(if ty.is_real() {
            Number::Real(bytes)
        } else if update.is_unsigned {
            Number::Unsigned(bytes)
        } else {
            Number::Signed(bytes)
        })
    }

    pub(super) fn accumulator(
        &mut self,
        scope: Scope,
        operator: Operator,
        datum: Datum,
        team: Team,
        element: Option<Value>,
    ) -> Refusable<Accumulator> {
        let (planned, entry) = (self.planned, &self.planned.summary.entries[datum]);
        let ty = element.map_or(entry.ty, |marker| planned.variables.type_named_by(marker));
        let described = ty.and_then(|ty| ty.numbers().zip(ty.element().bytes()));
        let is_listed = planned.summary.listed.iter().any(|(own, ..)| *own == datum);
        let is_implicit_extreme = !is_listed && matches!(operator, Operator::Max | Operator::Min);
        // The comparison decides the order of integers, even if the variable's type has the other signedness.
        let is_integer = matches!(ty.and_then(|ty| ty.number()), Some(Number::Signed(_) | Number::Unsigned(_)));
        let updated =
            self.number_updated(datum, operator).filter(|_| ty.is_none() || is_implicit_extreme && is_integer);
        let numbers = updated.map(|number| vec![(0, number)]).zip(entry.bytes).or(described);
        let keeps_nan =
            is_implicit_extreme && self.get_updates(datum, operator).all(|(_, it)| it.nan_rule == NanRule::Kept);
        let create_term = |(offset, number)| {
            let keeps_nan = keeps_nan && matches!(number, Number::Real(_));
            Some(Term { keeps_nan, ..Term::new(offset, number, operator)? })
        };
        let terms =
            numbers.and_then(|(all, stride)| Some((all.into_iter().map(create_term).collect::<Option<_>>()?, stride)));
        let Some((terms, stride)) = terms else {
            let clause = planned.summary.listed.iter().find(|(own, ..)| *own == datum);
            let place = clause.map_or(&planned.place, |(_, id, _)| &planned.unit.directives.all[*id].place);
            let operator = InC { unit: planned.unit, variables: planned.variables }.operator(operator);
            let help = "reduce numbers of up to 64 bits, complex numbers, or arrays or structures of them, with an operator that their type has";
            return Err(Diagnostic::error(
                BAD_REDUCTION,
                place.clone(),
                format!("`{}` cannot be reduced by `{operator}`", entry.name),
                help,
            )
            .into());
        };
        let extent = match element.and(ty).and_then(|ty| ty.bytes()) {
            Some(bytes) => Extent { offset: self.fixed(0), bytes: self.fixed(bytes) },
            None => self.extent(datum, scope)?,
        };
        self.element_bindings.extend(element.map(|_| (scope, datum)));
        Ok(Accumulator {
            datum,
            element: None,
            address: self.bind_copy(scope, datum, team, extent),
            extent,
            terms,
            stride,
        })
    }

    /// Gives each thread of the team the total of all their values.
    fn total_over(&mut self, emit: &mut Emit, term: Term, value: &[Value]) -> Vec<Value> {
        let (team, module) = (emit.team, self.module);
        let exchange = module.variable("exchange.totals").unwrap_or_else(|| {
            let ty = module.int(8).array(BLOCK_THREADS * LARGEST_NUMBER_BYTES as u64);
            let variable = module.add_variable("exchange.totals", ty, SHARED_ADDRESS_SPACE.into());
            variable.set_alignment(LARGEST_NUMBER_BYTES as u64);
            variable
        });
        let slot = |at: &At, thread: Value| {
            at.builder.displace(exchange.cast_to(module.pointer(0)), at.times(thread, at.long(LARGEST_NUMBER_BYTES)))
        };
        let total = self.own(Team::Thread, self.fixed(LARGEST_NUMBER_BYTES as u64));
        // It has its own barriers.
        emit.switch_to(Team::Thread);
        term.store(&emit.at(), value, total);
        emit.when(emit.at().is_on_gpu(), |emit| {
            let at = emit.at();
            let (thread, (member, members)) =
                (at.position(Team::Block, Team::Thread).0, at.position(team, Team::Thread));
            term.store(&at, value, slot(&at, thread));
            at.barrier(team);
            emit.repeat(
                &[members],
                |at, width| at.is_less(at.long(1), width[0]),
                |emit, width| {
                    let at = emit.at();
                    let half = at.over(at.plus(width[0], at.long(1)), at.long(2));
                    emit.when(at.is_less(at.plus(member, half), width[0]), |emit| {
                        let at = emit.at();
                        term.add_to(&at, &term.load(&at, slot(&at, at.plus(thread, half))), slot(&at, thread));
                    });
                    emit.at().barrier(team);
                    vec![half]
                },
            );
            let at = emit.at();
            term.store(&at, &term.load(&at, slot(&at, at.minus(thread, member))), total);
            at.barrier(team);
        });
        emit.switch_to(team);
        term.load(&emit.at(), total)
    }

    /// Folds the accumulators of a team's `inner` parts into the variable that starts at `target`.
    pub(super) fn reduce(&mut self, emit: &mut Emit<'a>, accumulator: &Accumulator, target: Value, inner: Team) {
        let target = emit.builder().displace(target, accumulator.extent.offset.device);
        accumulator.each_in_order(emit, |emit, term, offset| {
            let at = emit.at();
            let mut value = term.load(&at, at.builder.displace(accumulator.address, offset));
            if inner != emit.team {
                let speaks = at.is_first(inner, Team::Thread);
                let own: Vec<_> = value
                    .iter()
                    .zip(term.nothing(&at))
                    .map(|(own, nothing)| at.builder.select(speaks, *own, nothing))
                    .collect();
                value = self.total_over(emit, term, &own);
            }
            term.add_to(&emit.at(), &value, emit.builder().displace(target, offset));
        });
    }

    pub(super) fn total(&mut self, accumulator: Accumulator, element_offset: Option<Value>) -> Total {
        let (part, buffer) = self.scratch(Team::Block, accumulator.extent.bytes).expect("a kernel has a launch");
        Total { offset: element_offset.unwrap_or(accumulator.extent.offset.host), accumulator, part, buffer }
    }

    pub(super) fn store_partial(&self, emit: &mut Emit, total: &Total) {
        total.accumulator.each_in_order(emit, |emit, term, offset| {
            let at = emit.at();
            term.store(
                &at,
                &term.load(&at, at.builder.displace(total.accumulator.address, offset)),
                at.builder.displace(total.part, offset),
            );
        });
    }

    /// Combines the gangs' parts, in order, with each variable's value from before.
    pub(super) fn finish_totals(&mut self, totals: &[Total]) -> Refusable<()> {
        let (long, zero) = (self.module.int(64), self.long(0));
        let position = self.launcher.as_mut().map_or(0, |launcher| launcher.add(long, ArgumentKind::Gangs, zero, zero));
        let gangs = self.parameter(long, position);
        let finish = |this: &mut Self, emit: &mut Emit<'a>, Total { accumulator, buffer, offset, .. }: &Total| {
            let buffer = this.parameter(this.module.pointer(0), *buffer);
            let [offset, bytes] = [*offset, accumulator.extent.bytes.host].map(|size| this.receive(size));
            let target = this.address_of(accumulator.datum, None, &emit.builder());
            let (at, is_one) = (emit.at(), bytes.as_integer() == Some(accumulator.stride));
            let (target, room) = (at.builder.displace(target, offset), rounded(&at, bytes));
            let (threads, alone) = (at.position(Team::Block, Team::Thread), (at.long(0), at.long(1)));
            // The threads share out the gangs of a single element, or else the elements.
            let (of_gangs, of_elements) = if is_one { (threads, alone) } else { (alone, threads) };
            emit.switch_to(if is_one { Team::Block } else { Team::Thread });
            accumulator.each(emit, of_elements, bytes, |emit, term, offset| {
                let (sum, team) = (this.own(Team::Thread, this.fixed(LARGEST_NUMBER_BYTES as u64)), emit.team);
                emit.switch_to(Team::Thread);
                term.store(&emit.at(), &term.nothing(&emit.at()), sum);
                emit.count(of_gangs, gangs, |emit, gang| {
                    let at = emit.at();
                    term.add_to(
                        &at,
                        &term.load(&at, at.builder.displace(buffer, at.plus(at.times(gang, room), offset))),
                        sum,
                    );
                });
                emit.switch_to(team);
                let own = term.load(&emit.at(), sum);
                let value = if is_one { this.total_over(emit, term, &own) } else { own };
                term.add_to(&emit.at(), &value, emit.builder().displace(target, offset));
            });
        };
        self.on_edge(self.prologue.block(), Team::Block, |this, emit| {
            totals.iter().for_each(|total| finish(this, emit, total));
            Ok(())
        })
        .map(drop)
    }
}
