//! References to procedures: what a name stands for, and the call of a specific.

use fortlift_diagnostics::Span;
use fortlift_diagnostics::codes::UNSUPPORTED;
use fortlift_diagnostics::codes::sema::WRONG_KIND_OF_NAME;
use fortlift_syntax::ast::{self, Arg, ExprKind as Ast, Name};

use super::arguments::{Actual, pair};
use super::intrinsic_names::{intrinsic_named, is_host_intrinsic, pgi_intrinsic};
use super::{Analyser, Checked, Fault, fault};
use crate::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Function,
    Subroutine,
    Launch,
}

pub(super) struct Candidate {
    pub procedure: SymbolId,
    pub via: Via,
    /// Where the object of `via` goes among the arguments.
    pub passed: Option<u32>,
}

pub(super) enum Resolved {
    Call(Call),
    Intrinsic(Intrinsic, Vec<Actual>),
    Constructor(SymbolId, Vec<Actual>),
}

impl Analyser<'_> {
    pub(super) fn function_reference(&mut self, name: &Name, args: &[Arg], span: Span) -> Checked<Expr> {
        match self.resolve_name(name, args, Purpose::Function)? {
            Resolved::Call(call) => self.function_result(call, span),
            Resolved::Intrinsic(which, actuals) => self.intrinsic_function(which, name, actuals, span),
            Resolved::Constructor(ty, actuals) => self.structure_constructor(ty, &actuals, span),
        }
    }

    pub(super) fn subroutine_call(&mut self, callee: &ast::Expr, args: &[Arg], purpose: Purpose) -> Checked<StmtKind> {
        let call = match &callee.kind {
            Ast::Name(name) => match self.resolve_name(name, args, purpose)? {
                Resolved::Call(call) => call,
                Resolved::Intrinsic(which, actuals) => {
                    return Ok(StmtKind::IntrinsicCall(which, self.intrinsic_arguments(which, actuals, name.span)?));
                }
                Resolved::Constructor(..) => return Err(self.not_a(name.span, purpose)),
            },
            Ast::Member { base, name } => {
                let object = self.operand(base)?;
                let call = self.bound_call(&object, name, args, purpose, callee.span)?;
                call.ok_or_else(|| self.no_such_component(&object, name))?
            }
            _ => return Err(self.not_a(callee.span, purpose)),
        };
        if self.program[call.procedure]
            .procedure()
            .is_some_and(|procedure| procedure.explicit && procedure.result.is_some())
        {
            return Err(self.not_a(callee.span, purpose));
        }
        Ok(StmtKind::Call(call))
    }

    fn not_a(&self, callee: Span, purpose: Purpose) -> Fault {
        let (what, help) = match purpose {
            Purpose::Function => ("function", "declare its type or interface; a subroutine needs a `call` statement"),
            _ => ("subroutine", "check the name; a function's result must be used, as in `x = f(y)`"),
        };
        fault(WRONG_KIND_OF_NAME, callee, format!("`{}` is not a {what}", self.text(callee)), help)
    }

    /// The intrinsic that `name` is here when nothing hides it.
    pub(super) fn visible_intrinsic(&self, name: &Name, purpose: Purpose) -> Option<Intrinsic> {
        // A declaration of one of PGI's names is taken for that of the user's own function.
        let is_free = self.program.lookup(self.scope, &name.text).is_none();
        let is_own = || self.file.units.iter().any(|unit| unit.name.as_ref().is_some_and(|own| own.text == name.text));
        let extension = || pgi_intrinsic(&name.text).filter(|_| is_free && !is_own()).map(|(which, _)| which);
        let known = intrinsic_named(&name.text).filter(|it| *it != Intrinsic::OnDevice || self.options.cuda && is_free);
        known.or_else(extension).filter(|which| {
            let is_subroutine = which.result_type() == ResultType::Nothing;
            let device_only = matches!(which.class(), IntrinsicClass::Device | IntrinsicClass::DeviceSubroutine);
            is_subroutine == (purpose != Purpose::Function)
                && (!device_only || self.options.cuda && self.in_device_code())
        })
    }

    fn resolve_name(&mut self, name: &Name, args: &[Arg], purpose: Purpose) -> Checked<Resolved> {
        let found = self.find(name)?;
        let intrinsic = self.visible_intrinsic(name, purpose);
        let id = match (found.map(|id| (id, &self.program[id].kind)), intrinsic) {
            (Some((_, SymbolKind::Intrinsic(which))), _) => {
                return Ok(Resolved::Intrinsic(*which, self.actuals(args, false)?));
            }
            (Some((id, SymbolKind::Generic(_))), _) => return self.resolve_generic(id, name, args, purpose),
            (Some((id, SymbolKind::Type(_))), _) if self.generic_candidates(&name.text).is_empty() => {
                return Ok(Resolved::Constructor(id, self.actuals(args, false)?));
            }
            (Some((id, SymbolKind::Type(_))), _) => return self.resolve_generic(id, name, args, purpose),
            (Some((_, SymbolKind::Unknown | SymbolKind::Namelist(_))), _) => return Err(self.not_understood(name)),
            // `cudafor`'s `c_devloc` is for the host. In device code an address needs no translation.
            (Some((_, SymbolKind::Procedure(_))), Some(Intrinsic::CDevloc)) if self.in_device_code() => {
                return Ok(Resolved::Intrinsic(Intrinsic::CDevloc, self.actuals(args, false)?));
            }
            (Some((id, SymbolKind::Procedure(_))), _) => id,
            (Some((id, SymbolKind::Variable(variable))), _) if variable.role == Role::Dummy || intrinsic.is_none() => {
                let is_scalar = variable.shape == Shape::Scalar && matches!(variable.role, Role::Plain | Role::Dummy);
                if self.tentative || !is_scalar || self.program[id].module.is_some() {
                    return Err(self.not_a(name.span, purpose));
                }
                if self.in_device_code()
                    && variable.role == Role::Plain
                    && self.device_routine_in_file(&name.text).is_none()
                    && !self.is_assumed_routine(&name.text)
                {
                    let title = format!("`{}` is not an array or a device function", self.text(name.span));
                    let help = "declare its dimensions, or `use` the module that has the device function";
                    return Err(fault(WRONG_KIND_OF_NAME, name.span, title, help));
                }
                self.make_procedure(id);
                id
            }
            (declared, Some(which)) => {
                self.program
                    .typed_intrinsics
                    .extend(declared.map(|(id, _)| id).filter(|_| purpose == Purpose::Function));
                return Ok(Resolved::Intrinsic(which, self.actuals(args, false)?));
            }
            (_, None) => self.declare_external(name, purpose)?,
        };
        self.assume_routine(id);
        let implicit = self.program[id].procedure().is_some_and(|p| !p.explicit && p.form == ProcedureForm::External);
        let in_file = (implicit && self.in_device_code()).then(|| self.device_routine_in_file(&name.text)).flatten();
        let actuals = self.actuals(args, true)?;
        let is_routine =
            implicit && self.in_device_code() && self.program[id].procedure().is_some_and(|p| p.routine.is_some());
        let procedure = in_file.unwrap_or_else(|| if is_routine { self.interface_from_call(id, &actuals) } else { id });
        let candidate = Candidate { procedure, via: Via::Name, passed: None };
        self.specific_call(&candidate, &actuals, purpose, name.span).map(Resolved::Call)
    }

    fn declare_external(&mut self, name: &Name, purpose: Purpose) -> Checked<SymbolId> {
        if self.in_device_code() && (is_host_intrinsic(&name.text) || !self.is_assumed_routine(&name.text)) {
            let missing = |this: &Self| match is_host_intrinsic(&name.text) {
                true => {
                    let title = format!("`{}` is not supported in device code", name.text);
                    fault(UNSUPPORTED, name.span, title, "call it in host code, and pass the result")
                }
                false => this.undeclared(name),
            };
            return self.device_routine_in_file(&name.text).ok_or_else(|| missing(self));
        }
        let id = match purpose {
            Purpose::Function => self.declare_implicitly(name)?,
            _ if self.may_declare_implicitly() => self.within(self.unit_scope(), |this| this.local(name)),
            _ => return Err(self.undeclared(name)),
        };
        self.make_procedure(id);
        Ok(id)
    }

    pub(super) fn specific_call(
        &self,
        candidate: &Candidate,
        actuals: &[Actual],
        purpose: Purpose,
        callee: Span,
    ) -> Checked<Call> {
        let id = candidate.procedure;
        let procedure = self.program[id].procedure().ok_or_else(|| self.not_a(callee, purpose))?;
        let value = |actual: &Actual| self.constant_value(actual.expr.clone());
        let mut call = Call { procedure: id, via: candidate.via.clone(), args: Vec::new(), callee };
        if !procedure.explicit {
            call.args = actuals.iter().map(|actual| Some(value(actual))).collect();
            return Ok(call);
        }
        let names = self.dummy_names(procedure);
        let paired =
            pair(&names, actuals, candidate.passed).map_err(|why| self.unpaired(why, &names, actuals, callee))?;
        call.args = paired.into_iter().map(|index| index.map(|index| value(&actuals[index]))).collect();
        if let (Some(position), Via::Binding { object, .. } | Via::Component { object, .. }) =
            (candidate.passed, &call.via)
            && let Some(slot) = call.args.get_mut(position as usize)
        {
            *slot = Some((**object).clone());
        }
        if self.in_device_code() || purpose == Purpose::Launch {
            for (dummy, slot) in procedure.dummies.iter().zip(&mut call.args) {
                let Some(actual) = slot.take() else { continue };
                self.check_argument(id, *dummy, &actual)?;
                let ty = self.program[*dummy]
                    .variable()
                    .filter(|_| actual.ty == Type::Boz)
                    .map_or(actual.ty, |dummy| dummy.ty);
                *slot = Some(self.converted(actual, ty));
            }
        }
        if procedure.elemental {
            self.conforming_rank(&call.args.iter().flatten().collect::<Vec<_>>())?;
        }
        Ok(call)
    }

    pub(super) fn function_result(&mut self, call: Call, span: Span) -> Checked<Expr> {
        let callee = if call.callee.is_none() { span } else { call.callee };
        let symbol = &self.program[call.procedure];
        let procedure = symbol.procedure().ok_or_else(|| self.not_a(callee, Purpose::Function))?;
        let (ty, rank) = match procedure.result.map(|result| self.program[result].variable()) {
            Some(Some(result)) => (result.ty, result.shape.rank()),
            Some(None) => (Type::None, 0),
            None => {
                let implied = self.implicit_type(&symbol.name).filter(|_| !procedure.explicit);
                (implied.ok_or_else(|| self.not_a(callee, Purpose::Function))?.0, 0)
            }
        };
        if ty == Type::Unknown {
            return Err(self.not_understood(&Name { text: symbol.name.clone(), span: callee }));
        }
        let mapped = call.args.iter().flatten().filter(|_| procedure.elemental);
        if let Some(unknown) = mapped.clone().find(|arg| arg.ty == Type::Unknown) {
            return Err(self.not_understood(&Name { text: String::new(), span: unknown.span }));
        }
        let rank = mapped.map(|arg| arg.rank).fold(rank, u8::max);
        Ok(Expr::new(ExprKind::Call(Box::new(call)), ty, rank, span))
    }
}
