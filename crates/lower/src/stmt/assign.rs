//! Assignment, and `where`.

use fortlift_diagnostics::{Span, codes};
use fortlift_sema::{Arm, Expr, ExprKind, Intrinsic, Stmt, StmtKind, Type};

use crate::data::{Binding, Element, Holder, View};
use crate::expr::{Operand, common_extents};
use crate::fault::{Fault, VALUE};
use crate::ir::{Val, allow_any_order};
use crate::lowerer::{Lowered, Lowerer};
use crate::procedure::elemental_extents;

impl<'c> Lowerer<'c> {
    pub(super) fn assign(&mut self, target: &'c Expr, value: &'c Expr) -> Lowered {
        let program = self.program;
        self.forbid_finalisation(target.ty, target.span)?;
        let is_accumulator = target.whole().and_then(|id| program[id].variable()).is_some_and(|v| v.any_order);
        if is_accumulator && matches!(target.ty, Type::Real(_)) {
            if let ExprKind::Intrinsic(which @ (Intrinsic::Max | Intrinsic::Min), args) = &value.kind
                && let [Some(first), Some(second)] = &args[..]
                && let Some((_, term)) =
                    [(first, second), (second, first)].into_iter().find(|it| it.0.kind == target.kind)
            {
                // An accumulator is never a NaN, so a comparison ignores those as `max` does, in far fewer steps.
                let (ir, term, old) = (self.ir, self.value(term)?, self.value(target)?);
                let wins = if *which == Intrinsic::Max { ir.less(old, term) } else { ir.less(term, old) };
                return self.designate(target).and_then(|view| self.store(&view, ir.select(wins, term, old).into()));
            }
            let (value, view) = (self.scalar(value)?, self.designate(target)?);
            allow_any_order(value.value, view.address);
            return self.store(&view, value);
        }
        let is_allocatable = target.whole().and_then(|id| program[id].variable()).is_some_and(|v| v.allocatable);
        // Assigning a record frees what it owned, and the value may be within that.
        let reads_owned = self.owns_memory(target.ty) && self.reads(value, target, &|_| false);
        let keeps_allocation = (is_allocatable || matches!(target.kind, ExprKind::Var(_)) && target.rank > 0)
            && target.root().and_then(|id| program[id].variable()).is_some_and(|root| root.keeps_allocation);
        if is_allocatable && value.rank == target.rank && !keeps_allocation {
            self.forbid_polymorphic(target.ty, target.span, "assigning to")?;
            if let Binding::Indirect(holder @ Holder { mirrored: false, .. }) = self.whole(target)? {
                return self.assign_allocatable(holder, value, reads_owned || self.overlaps(target, value));
            }
        }
        let mut operand = self.operand(value)?;
        if reads_owned || (target.rank > 0 && self.overlaps(target, value)) {
            operand = self.evaluated(&operand)?.into();
        }
        let view = self.assigned_view(target)?;
        if keeps_allocation {
            let title = format!("`{}` is not allocated, and only the host can allocate it", self.name_of(target));
            let (code, help) = (codes::lower::ALLOCATION_STATUS, "allocate it before the region or the kernel loop");
            let has_elements = self.ir.is_nonzero(self.ir.product(&operand.extents));
            let is_missing = self.ir.and(self.ir.is_zero(view.address), has_elements);
            if value.rank == target.rank {
                self.fault_if(is_missing, Fault { code, span: Span::NONE, title, help, values: &[] })?;
            }
        }
        if is_allocatable || keeps_allocation || self.options.check_bounds {
            self.check_shapes(target, &view, &operand)?;
        }
        self.fill(&view, &operand)
    }

    /// Its vector subscripts are evaluated first if the assignment may change them.
    fn assigned_view(&mut self, target: &'c Expr) -> Lowered<View<'c>> {
        let mut view = self.designate_data(target)?;
        if self.vector_reads(target, target) {
            for gather in view.dims.iter_mut().filter_map(|dim| dim.gather.as_mut()) {
                *gather = Operand::from(self.evaluated(gather)?).into();
            }
        }
        Ok(view)
    }

    fn check_shapes(&mut self, target: &Expr, view: &View<'c>, value: &Operand<'c>) -> Lowered {
        for (position, (dim, extent)) in view.dims.iter().zip(&value.extents).enumerate() {
            let (name, [left, right, ..]) = (self.name_of(target), VALUE);
            let title = format!("`{name}` has {left} elements in dimension {}, but is assigned {right}", position + 1);
            self.check_extents([dim.extent, *extent], title)?;
        }
        Ok(())
    }

    /// Stops the kernel with `title`, whose values are the `extents`, unless those are equal.
    pub fn check_extents(&mut self, extents: [Val<'c>; 2], title: String) -> Lowered {
        let help = "make the shapes agree; device code cannot reallocate an array that the host allocated";
        let fault = Fault { code: codes::lower::SHAPE_MISMATCH, span: Span::NONE, title, help, values: &extents };
        self.fault_if(self.ir.differs(extents[0], extents[1]), fault)
    }

    /// It takes the value's shape, if its own differs.
    pub fn assign_allocatable(&mut self, holder: Holder<'c>, value: &'c Expr, overlaps: bool) -> Lowered {
        let mut operand = self.operand(value)?;
        let bounds: Vec<_> = self.lower_bounds(value, &operand).into_iter().zip(operand.extents.clone()).collect();
        if overlaps {
            operand = self.evaluated(&operand)?.into();
        }
        self.reallocate(holder, &bounds)?;
        self.fill(&holder.view(self.ir), &operand)
    }

    /// `outer` is the mask of the `where` around this one.
    pub(super) fn where_construct(&mut self, arms: &'c [Arm<Option<Expr>>], outer: Option<&Operand<'c>>) -> Lowered {
        let (ir, flag) = (self.ir, Element::whole_number(self.ir, Type::Logical(1)));
        let mut pending = outer.cloned().unwrap_or(Operand::value(flag, ir.truth(true).into()));
        for arm in arms {
            let Some(guard) = &arm.guard else { return self.masked_block(&arm.body, &pending) };
            let (condition, before) = (self.operand(guard)?, pending.clone());
            let mut mask = Operand::computed(flag, condition.extents.clone(), move |l, index| {
                let open = l.at(&before, index)?.value;
                Ok(l.choose_value(open, |l| Ok(l.at(&condition, index)?.value), ir.truth(false))?.into())
            });
            if arms.len() > 1 || self.may_change_mask(&arm.body, guard) {
                mask = self.evaluated(&mask)?.into();
            }
            self.masked_block(&arm.body, &mask)?;
            pending = Operand::computed(flag, mask.extents.clone(), move |l, index| {
                Ok(ir.and(l.at(&pending, index)?.value, ir.not(l.at(&mask, index)?.value)).into())
            });
        }
        Ok(())
    }

    /// The mask must be saved, rather than evaluated as each element is assigned.
    fn may_change_mask(&self, body: &[Stmt], mask: &Expr) -> bool {
        let Some((last, earlier)) = body.split_last() else { return false };
        let changes = |stmt: &Stmt, is_last| match &stmt.kind {
            StmtKind::Assign(target, _) if is_last => self.overlaps(target, mask),
            StmtKind::Assign(target, _) => self.reads(mask, target, &|_| false),
            _ => true,
        };
        changes(last, true) || earlier.iter().any(|stmt| changes(stmt, false))
    }

    fn masked_block(&mut self, body: &'c [Stmt], mask: &Operand<'c>) -> Lowered {
        body.iter().try_for_each(|stmt| {
            self.frame.span = self.blame(stmt.head);
            self.scoped(|l| l.masked_statement(stmt, mask))
        })
    }

    fn masked_statement(&mut self, stmt: &'c Stmt, mask: &Operand<'c>) -> Lowered {
        match &stmt.kind {
            StmtKind::Where(arms) => self.where_construct(arms, Some(mask)),
            StmtKind::Assign(target, value) => {
                let mut operand = self.operand(value)?;
                let view = self.assigned_view(target)?;
                if self.overlaps(target, value) {
                    let copy = self.temporary(operand.element, &common_extents([mask, &operand]))?;
                    self.fill_where(&copy, &operand, mask)?;
                    operand = copy.into();
                }
                self.fill_where(&view, &operand, mask)
            }
            StmtKind::Call(call) => {
                let arguments = self.elemental_arguments(call)?;
                self.for_each(&elemental_extents(&arguments), &mut |l, index| {
                    let chosen = l.at(mask, index)?.value;
                    l.when(chosen, |l| l.call_on_element(call, &arguments, index).map(drop))
                })
            }
            _ => self.our_bug(stmt.head, "a `where` holds only assignments"),
        }
    }

    fn fill_where(&mut self, target: &View<'c>, value: &Operand<'c>, mask: &Operand<'c>) -> Lowered {
        self.for_each(&target.extents(), &mut |l, index| {
            let chosen = l.at(mask, index)?.value;
            l.when(chosen, |l| {
                let (value, element) = (l.at(value, index)?, l.element_at(target, index)?);
                l.store(&element, value)
            })
        })
    }
}
