//! Rewrites host code in a kernel's own terms, making a dummy for each thing that it takes from outside.

use fortlift_diagnostics::codes::{UNSUPPORTED, outline::HOST_ARRAY_IN_KERNEL_LOOP};
use fortlift_diagnostics::{Diagnostic, Span};
use fortlift_sema::*;

use crate::build::*;
use crate::kernel::Kernel;
use crate::places::*;
use crate::{Argument, Refusable};

/// How many bytes of host arrays one kernel takes by value: half of what every GPU allows for all parameters.
const HOST_ARRAY_BYTES: u64 = 2048;

#[derive(Default)]
pub struct Captures {
    pub changes: Changes,
    /// Host expressions, and the kernel's variables that stand for them.
    bound: Vec<(Expr, Expr)>,
    /// The data that the kernel reaches by address.
    addressed: Vec<(Expr, SymbolId)>,
    host_array_bytes: u64,
    /// As in [`crate::Stage`].
    pub has_guards: bool,
}

impl Kernel<'_> {
    pub fn bind(&mut self, host: &Expr, own: &Expr) {
        if let (ExprKind::Var(id), Some(users)) = (&own.kind, host.last_name())
            && self.owns(*id)
            && self.program[*id].span.is_none()
            && !self.owns(users)
        {
            (self.program[*id].name, self.program[*id].span) = (self.name_of(host), self.at.0);
        }
        self.captures.bound.push((host.clone(), own.clone()));
    }

    pub fn bound(&self, host: &Expr) -> Option<Expr> {
        // The latest wins, since sibling constructs may bind one index each.
        let (_, own) = self.captures.bound.iter().rev().find(|(known, _)| same(known, host))?;
        Some(Expr { span: host.span, ..own.clone() })
    }

    pub fn captured(&mut self, expr: &Expr) -> Refusable<Expr> {
        let mut expr = expr.clone();
        self.rewrite(&mut expr)?;
        Ok(expr)
    }

    fn rewrite(&mut self, expr: &mut Expr) -> Refusable<()> {
        if expr.root().is_some() {
            return self.rewrite_designator(expr);
        }
        if self.host_answers(expr) {
            *expr = self.host_value(expr)?;
            return Ok(());
        }
        match &mut expr.kind {
            ExprKind::Call(call) => self.prepare_call(call)?,
            ExprKind::Array { items, .. } => self.rename_in_items(items),
            ExprKind::Intrinsic(Intrinsic::Merge, _) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                self.captures.has_guards = true;
            }
            _ => {}
        }
        expr.children_mut().into_iter().try_for_each(|child| self.rewrite(child))
    }

    /// It is an inquiry that the kernel's dummies could not answer.
    fn host_answers(&self, expr: &Expr) -> bool {
        use Intrinsic::*;
        let ExprKind::Intrinsic(which, args) = &expr.kind else { return false };
        let Some(Some(subject)) = args.first() else { return false };
        let needs_host = match which {
            Allocated | Associated | Present => true,
            Size | Lbound | Ubound | Len | IsContiguous | Sizeof | CSizeof => !is_on_device(self.program, subject),
            _ => false,
        };
        needs_host
            && expr.rank == 0
            && subject.root().is_some_and(|root| !self.owns(root))
            && self.captures.changes.is_invariant(self.program, expr)
    }

    fn rewrite_designator(&mut self, designator: &mut Expr) -> Refusable<()> {
        let parts = prefixes(designator);
        let known = parts.iter().enumerate().find_map(|(at, part)| Some((at, self.bound(part)?)));
        let replaced = match known {
            Some(known) => Some(known),
            None if self.needs_capture(parts[0]) => {
                let point = self.captures.changes.capture_point(self.program, designator);
                Some((prefixes(point).len() - 1, self.capture(point)?))
            }
            None => None,
        };
        if let Some((at, _)) = &replaced
            && let Some(stranded) = parts[at + 1..].iter().find(|part| self.is_host_allocation(parts[0], part))
        {
            return Err(self.host_array(stranded, None));
        }
        let kept = parts.len() - 1 - replaced.as_ref().map_or(0, |(at, _)| *at);
        let mut part = designator;
        for _ in 0..kept {
            let mut children = part.children_mut().into_iter();
            part = children.next().expect("a longer designator has a base");
            children.try_for_each(|selector| self.rewrite(selector))?;
        }
        if let Some((_, own)) = replaced {
            *part = own;
        }
        Ok(())
    }

    fn needs_capture(&self, root: &Expr) -> bool {
        // Device code reads a module's constant data faster where it is.
        let in_constant_bank =
            |id: SymbolId| self.program[id].module.is_some() && self.program.memory_of(root) == Some(Memory::Constant);
        self.captures.changes.is_outer(self.program, root)
            && root.root().is_some_and(|id| !self.owns(id) && !in_constant_bank(id))
    }

    /// A copy of its parent would hold only its host address.
    fn is_host_allocation(&self, root: &Expr, part: &Expr) -> bool {
        matches!(part.kind, ExprKind::Component { .. })
            && self.captures.changes.is_outer(self.program, root)
            && declaration(self.program, part).is_some_and(Variable::is_indirect)
            && !is_on_device(self.program, part)
            && !(self.captures.changes.is_mapped(self.program, part) && self.is_reached_by_address(part))
    }

    fn is_reached_by_address(&self, part: &Expr) -> bool {
        let is_copy = |own: Expr| declaration(self.program, &own).is_some_and(|declared| declared.value);
        !prefixes(part).into_iter().filter_map(|prefix| self.bound(prefix)).any(is_copy)
    }

    fn capture(&mut self, point: &Expr) -> Refusable<Expr> {
        let declared = declaration(self.program, point).cloned().unwrap_or_default();
        if !self.captures.changes.is_resident(self.program, point) {
            let value = self.host_value(point);
            // A region's larger arrays are copied to device memory for it.
            let has_size = point.rank > 0 && !matches!(declared.shape, Shape::AssumedSize(..));
            if value.is_ok() || self.captures.changes.values.is_none() || !has_size {
                return value;
            }
        }
        let shape = match &declared.shape {
            _ if point.rank == 0 => Shape::Scalar,
            fixed if fixed.constant_size().is_some() => fixed.clone(),
            Shape::AssumedSize(dims, _) => {
                let mut limit = |which, dimension| self.host_value(&bound(which, point, dimension));
                let leading = (0..dims.len()).map(|at| {
                    Ok(Bounds { lower: limit(Intrinsic::Lbound, at)?, upper: limit(Intrinsic::Ubound, at)? })
                });
                Shape::AssumedSize(leading.collect::<Refusable<_>>()?, Box::new(limit(Intrinsic::Lbound, dims.len())?))
            }
            Shape::AssumedRank => return Err(self.cannot_pass(point)),
            other => constant_lower_bounds(other).map_or(Shape::Deferred(point.rank), Shape::Assumed),
        };
        let contiguous = matches!(shape, Shape::Deferred(_) | Shape::Assumed(_))
            && (declared.contiguous || declared.allocatable || matches!(declared.shape, Shape::Explicit(_)));
        let (memory, volatile) = (Some(Memory::Device), declared.volatile);
        let keeps_allocation = declared.allocatable && point.rank > 0 && point.ty.derived().is_none();
        let dummy = Variable { shape, contiguous, memory, volatile, keeps_allocation, ..Variable::default() };
        let own = self.pass(point, dummy)?;
        self.captures.addressed.extend(own.root().map(|dummy| (point.clone(), dummy)));
        self.bind(point, &own);
        Ok(own)
    }

    /// The value that a host expression has at the launch.
    pub fn host_value(&mut self, expr: &Expr) -> Refusable<Expr> {
        if expr.value().is_some() {
            return Ok(expr.clone());
        }
        if let Some(own) = self.bound(expr) {
            return Ok(own);
        }
        let mut shape = Shape::Scalar;
        if expr.rank > 0 {
            if let Some(written) = self.captures.changes.written.iter().find(|written| may_overlap(written, expr)) {
                return Err(self.host_array(expr, Some(written.span)));
            }
            let is_sized = |it: &&Variable| !it.is_indirect() && !is_legacy_assumed_size(self.map, it);
            let declared = declaration(self.program, expr).filter(is_sized);
            let bytes = declared.and_then(|declared| self.program.storage_layout(declared)).map(|layout| layout.size);
            match declared.zip(bytes) {
                Some((declared, bytes)) if self.captures.host_array_bytes + bytes <= HOST_ARRAY_BYTES => {
                    shape = declared.shape.clone();
                    self.captures.host_array_bytes += bytes;
                }
                _ => return Err(self.host_array(expr, None)),
            }
        }
        let own = self.pass(expr, Variable { shape, value: true, ..Variable::default() })?;
        self.bind(expr, &own);
        Ok(own)
    }

    /// A local variable that can hold the scalar `like`.
    pub fn local_like(&mut self, like: &Expr) -> Refusable<Expr> {
        let local = self.typed_like(like, Variable::default())?;
        Ok(self.local_with(&self.name_of(like), local))
    }

    fn pass(&mut self, host: &Expr, dummy: Variable) -> Refusable<Expr> {
        let dummy = self.typed_like(host, dummy)?;
        let own = self.dummy(&self.name_of(host), dummy, |passing| Argument::Host(respelled(host), passing));
        Ok(Expr { span: host.span, ..own.ok_or_else(|| self.cannot_pass(host))? })
    }

    fn typed_like(&self, host: &Expr, variable: Variable) -> Refusable<Variable> {
        let is_substring = matches!(host.kind, ExprKind::Substring { .. });
        let length = declaration(self.program, host).filter(|_| !is_substring).and_then(|found| found.length.clone());
        self.program.type_layout(host.ty, length.as_ref()).ok_or_else(|| self.cannot_pass(host))?;
        Ok(Variable { ty: host.ty, length, ..variable })
    }

    fn name_of(&self, host: &Expr) -> String {
        host.last_name().map_or("value".into(), |id| self.program[id].name.clone())
    }

    /// Keeps assignments from allocating the components of the outer data that `is_host_visible` selects.
    pub fn forbid_component_allocation(&mut self, is_host_visible: impl Fn(&Program, &Expr) -> bool) {
        for (point, dummy) in &self.captures.addressed {
            let is_selected = point.ty.derived().is_some() && is_host_visible(self.program, point);
            self.program[*dummy].variable_mut().into_iter().for_each(|dummy| dummy.keeps_allocation |= is_selected);
        }
    }

    /// Tells later stages which dummies are only read, and which may share memory.
    pub fn describe_aliasing(&mut self) {
        let Captures { changes, addressed, .. } = &self.captures;
        for (point, dummy) in addressed {
            let program = &*self.program;
            let meets = |other: &Expr| may_overlap(point, other) || may_alias(program, point, other);
            let global = |id: SymbolId| {
                program[id].module.is_some()
                    || program[id].variable().is_some_and(|found| matches!(found.role, Role::Common(..)))
            };
            let reached_by_calls =
                changes.calls && (point.root().is_some_and(global) || may_alias(program, point, point));
            let written = reached_by_calls
                || changes.written.iter().any(|place| changes.is_resident(program, place) && meets(place));
            let shared = reached_by_calls || addressed.iter().any(|(other, id)| id != dummy && meets(other));
            if let Some(dummy) = self.program[*dummy].variable_mut() {
                dummy.intent = (!written).then_some(Intent::In);
                dummy.target = written && shared;
            }
        }
    }

    pub fn rewrite_block(&mut self, block: &mut [Stmt]) -> Refusable<()> {
        for stmt in block {
            let outer = self.scope;
            self.captures.has_guards |= !stmt.blocks().is_empty() || !stmt.jump_targets().is_empty();
            self.prepare(stmt)?;
            stmt.exprs_mut().into_iter().try_for_each(|expr| self.rewrite(expr))?;
            stmt.blocks_mut().into_iter().try_for_each(|block| self.rewrite_block(block))?;
            self.scope = outer;
        }
        Ok(())
    }

    /// Deals with what a statement names outside its expressions.
    fn prepare(&mut self, stmt: &mut Stmt) -> Refusable<()> {
        match &mut stmt.kind {
            StmtKind::Block(scope, _) => {
                self.open_scope(ScopeKind::Block, stmt.span);
                for id in self.program[*scope].declared.clone() {
                    if self.captures.changes.locals.contains(&id) {
                        self.redeclare(id)?;
                    }
                }
                *scope = self.scope;
            }
            StmtKind::Associate(names, _) => {
                self.open_scope(ScopeKind::Construct, stmt.span);
                for (name, _) in names {
                    *name = self.redeclare(*name)?;
                }
            }
            StmtKind::Do(looped) => match &mut looped.control {
                DoControl::Counted(range) => self.rename(range),
                DoControl::Concurrent(header) => header.ranges.iter_mut().for_each(|range| self.rename(range)),
                DoControl::Forever | DoControl::While(_) => {}
            },
            StmtKind::Forall(header, _) => header.ranges.iter_mut().for_each(|range| self.rename(range)),
            StmtKind::Io(io) => self.rename_in_items(&mut io.items),
            StmtKind::Call(call) => self.prepare_call(call)?,
            StmtKind::PointerAssign { pointer, .. } => self.keep_association(pointer)?,
            StmtKind::Allocate(allocate) => {
                allocate.objects.iter().try_for_each(|allocation| self.keep_association(&allocation.object))?;
            }
            StmtKind::Deallocate { objects, .. } | StmtKind::Nullify(objects) => {
                objects.iter().try_for_each(|object| self.keep_association(object))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn open_scope(&mut self, kind: ScopeKind, span: Span) {
        self.scope = self.program.add_scope(Scope::new(kind, Some(self.scope), span));
    }

    /// Gives the kernel its own copy of a variable that a construct declares.
    fn redeclare(&mut self, id: SymbolId) -> Refusable<SymbolId> {
        let symbol = self.program[id].clone();
        let mut declared = symbol.variable().cloned().unwrap_or_default();
        if let Shape::Explicit(dims) = &mut declared.shape {
            for Bounds { lower, upper } in dims {
                self.rewrite(lower)?;
                self.rewrite(upper)?;
            }
        }
        if let Some(Length::Expr(length)) = &mut declared.length {
            self.rewrite(length)?;
        }
        let own = self.declare(self.scope, &symbol.name, symbol.span, declared);
        self.bind(&variable(self.program, id, Span::NONE), &variable(self.program, own, Span::NONE));
        Ok(own)
    }

    fn rename(&mut self, range: &mut Range) {
        let index = variable(self.program, range.variable, Span::NONE);
        let own = self.bound(&index).unwrap_or_else(|| {
            let role = declaration(self.program, &index).map(|found| found.role.clone());
            let role = role.filter(|role| *role == Role::Index).unwrap_or_default();
            let own = self.local_with(&self.name_of(&index), Variable { ty: index.ty, role, ..Variable::default() });
            self.bind(&index, &own);
            own
        });
        range.variable = own.root().unwrap_or(range.variable);
    }

    fn rename_in_items(&mut self, items: &mut [Item]) {
        for item in items {
            if let Item::Loop(range, inner) = item {
                self.rename(range);
                self.rename_in_items(inner);
            }
        }
    }

    fn prepare_call(&mut self, call: &mut Call) -> Refusable<()> {
        if let Via::Binding { dynamic: false, .. } = call.via {
            // The object is among the arguments, if it is needed at all.
            call.via = Via::Name;
        }
        let dummies = self.program[call.procedure].procedure().map(|callee| callee.dummies.clone());
        for (dummy, arg) in dummies.into_iter().flatten().zip(&mut call.args) {
            let (Some(dummy), Some(arg)) = (self.program[dummy].variable(), arg) else { continue };
            let changes = &self.captures.changes;
            if dummy.is_indirect() && changes.is_mapped(self.program, arg) && changes.host_describes(self.program, arg)
            {
                self.pass_with_status(arg)?;
            } else if dummy.is_indirect() || dummy.optional && self.may_be_absent_on_host(arg) {
                self.keep_association(arg)?;
            }
        }
        Ok(())
    }

    /// Gives a region's pointer or allocatable a dummy that is one too, and describes its device copy.
    fn pass_with_status(&mut self, arg: &mut Expr) -> Refusable<()> {
        let declared = arg.whole().and_then(|id| self.program[id].variable()).filter(|it| it.is_indirect());
        let Some(Variable { shape, allocatable, pointer, optional, .. }) = declared.cloned() else { return Ok(()) };
        let memory = Some(Memory::Device);
        let own = self.pass(arg, Variable { shape, allocatable, pointer, optional, memory, ..Variable::default() })?;
        self.captures.addressed.extend(own.root().map(|dummy| (arg.clone(), dummy)));
        *arg = own;
        Ok(())
    }

    /// By value, it would seem present to a callee.
    fn may_be_absent_on_host(&self, arg: &Expr) -> bool {
        let declared = arg.whole().and_then(|id| self.program[id].variable());
        !self.captures.changes.is_resident(self.program, arg)
            && declared.is_some_and(|found| found.optional || found.is_indirect())
    }

    /// Refuses a use that needs the host's own descriptor.
    fn keep_association(&self, object: &Expr) -> Refusable<()> {
        if !self.captures.changes.host_describes(self.program, object) {
            return Ok(());
        }
        let name = self.map.text(object.span);
        Err(Box::new(Diagnostic::error(
            UNSUPPORTED,
            object.span,
            format!("a kernel loop can use the data of `{name}`, but not its allocation, association or presence"),
            "declare a variable in a `block` within the loop, or pass the data to a plain dummy",
        )))
    }

    fn cannot_pass(&self, host: &Expr) -> Box<Diagnostic> {
        let (name, ty) = (self.map.text(host.span), self.program.type_name(host.ty));
        Box::new(Diagnostic::error(
            UNSUPPORTED,
            if host.span.is_none() { self.at.0 } else { host.span },
            format!("a kernel loop cannot take `{name}`, of {ty}, whose size is known only at run time"),
            "use its components in the loop, or copy it to a variable of fixed size first",
        ))
    }

    pub fn host_array(&self, array: &Expr, written: Option<Span>) -> Box<Diagnostic> {
        let name = self.name_of(array);
        let (at, verb) = written.map_or((array.span, "uses"), |span| (span, "assigns"));
        let mut error = Diagnostic::error(
            HOST_ARRAY_IN_KERNEL_LOOP,
            at,
            format!("this kernel loop {verb} `{name}`, which is in host memory"),
            format!("give `{name}` the `device` or `managed` attribute, or use a device copy of it in the loop"),
        );
        error.fixes.extend(array.last_name().into_iter().flat_map(|id| self.program.device_fixes(id)));
        if let Some(declared) = array.last_name().map(|id| self.program[id].span).filter(|span| !span.is_none()) {
            error = error.label(declared, "declared here");
        }
        if written.is_some() {
            error = error.note("a work array for each iteration can be declared in a `block` within the loop");
        }
        Box::new(error)
    }
}

/// With these, a kernel's addresses take fewer steps.
fn constant_lower_bounds(shape: &Shape) -> Option<Vec<Expr>> {
    let lowers = match shape {
        Shape::Explicit(dims) => dims.iter().map(|dim| dim.lower.clone()).collect(),
        Shape::Assumed(lowers) => lowers.clone(),
        _ => return None,
    };
    lowers.iter().all(|lower| lower.value().is_some()).then_some(lowers)
}

/// Drops the span of each part whose text no longer says what it means, since a name in it was replaced.
pub fn respelled(expr: &Expr) -> Expr {
    fn respell(expr: &mut Expr) -> bool {
        let span = expr.span;
        let mut intact = true;
        for child in expr.children_mut() {
            intact &= respell(child) && (child.span.is_none() || span.contains(child.span));
        }
        if !intact {
            expr.span = Span::NONE;
        }
        intact
    }
    let mut expr = expr.clone();
    respell(&mut expr);
    expr
}
