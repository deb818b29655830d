//! How device routines take their arguments.
//!
//! The parameters are: the host's table of variables, for an internal procedure; the place for a result that is not a
//! number or a logical, and its length; each dummy's; and last, as in gfortran, the length of each character dummy.

use fortlift_diagnostics::Span;
use fortlift_sema::{Procedure, ProcedureForm, Shape, SymbolId, Type, Variable};
use inkwell::types::FunctionType;
use inkwell::values::FunctionValue;

use crate::data::{Binding, Dim, Element, Holder, View};
use crate::ir::{Ir, Ty, Val};
use crate::lowerer::{Lowered, Lowerer};

#[derive(Clone, Copy)]
pub enum Convention<'c> {
    Value(Ty<'c>),
    /// Of the data or the procedure, or null if absent. The callee copies a `value` dummy.
    Address,
    /// An address, and then the lower bound, extent and stride of each of this many dimensions.
    Strided(usize),
    /// The address of a descriptor.
    Descriptor,
}

#[derive(Clone)]
pub struct Argument<'c> {
    /// The value or the address.
    pub first: Val<'c>,
    pub dims: Vec<Dim<'c>>,
    pub length: Option<Val<'c>>,
    /// The data or descriptor is already a copy, made from a kernel's parameters.
    pub copied: bool,
}

pub struct Incoming<'c> {
    pub arguments: Vec<Argument<'c>>,
    /// Where to leave a result that is not returned.
    pub result: Option<Argument<'c>>,
}

impl<'c> Argument<'c> {
    pub fn new(first: Val<'c>, length: Option<Val<'c>>) -> Self {
        Argument { first, dims: Vec::new(), length, copied: false }
    }

    /// Its parameters, but for the length.
    pub fn parameters(&self) -> impl Iterator<Item = Val<'c>> + '_ {
        [self.first].into_iter().chain(self.dims.iter().flat_map(|dim| [dim.lower, dim.extent, dim.stride]))
    }
}

pub fn take_dims<'c>(parameters: &mut impl Iterator<Item = Val<'c>>, rank: usize) -> Vec<Dim<'c>> {
    let values: Vec<_> = parameters.take(3 * rank).collect();
    values.as_chunks::<3>().0.iter().map(|dim| Dim::new(dim[0], dim[1], dim[2])).collect()
}

fn parameter_types<'c>(ir: Ir<'c>, convention: Convention<'c>) -> Vec<Ty<'c>> {
    match convention {
        Convention::Value(ty) => vec![ty],
        Convention::Address | Convention::Descriptor => vec![ir.pointer_type()],
        Convention::Strided(rank) => [vec![ir.pointer_type()], vec![ir.int_type(8); 3 * rank]].concat(),
    }
}

impl<'c> Lowerer<'c> {
    pub fn convention(&mut self, dummy: SymbolId) -> Lowered<Convention<'c>> {
        let symbol = &self.program[dummy];
        let Some(variable) = symbol.variable() else {
            return match symbol.procedure() {
                Some(procedure) if !procedure.pointer => Ok(Convention::Address),
                Some(_) => self.unsupported(symbol.span, "a procedure pointer", "pass the procedure itself"),
                None => self.unsupported(symbol.span, "an alternate return", "return a status, and branch on it"),
            };
        };
        let stored = self.element(variable.ty, symbol.span)?.stored_type(self.ir);
        Ok(match (&variable.shape, stored) {
            _ if variable.is_indirect() => Convention::Descriptor,
            (Shape::AssumedRank, _) => {
                return self.unsupported(symbol.span, "an assumed-rank array", "declare its rank");
            }
            (Shape::Explicit(_) | Shape::AssumedSize(..), _) if matches!(variable.ty, Type::Class(_)) => {
                return self.unsupported(
                    symbol.span,
                    "a polymorphic array without assumed shape",
                    "declare it with `(:)`",
                );
            }
            (Shape::Assumed(_) | Shape::Deferred(_), _) => Convention::Strided(variable.shape.rank().into()),
            (Shape::Scalar, Some(ty)) if variable.value && !variable.optional => Convention::Value(ty),
            _ => Convention::Address,
        })
    }

    /// The call passes this dummy's length, or this result's.
    pub fn has_length(&self, id: SymbolId) -> bool {
        self.program[id].variable().is_some_and(|variable| matches!(variable.ty, Type::Character(_)))
    }

    /// The type of a result that is returned, rather than left in memory.
    pub fn returned_type(&mut self, procedure: &Procedure) -> Lowered<Option<Ty<'c>>> {
        let Some(id) = procedure.result else { return Ok(None) };
        let result = self.variable(id)?;
        let stored = self.element(result.ty, self.program[id].span)?.stored_type(self.ir);
        Ok(stored.filter(|_| result.shape == Shape::Scalar && !result.is_indirect()))
    }

    pub(super) fn routine_type(&mut self, procedure: &Procedure) -> Lowered<FunctionType<'c>> {
        let (ir, returned) = (self.ir, self.returned_type(procedure)?);
        let mut types = Vec::from_iter(self.host_of(procedure).map(|_| ir.pointer_type()));
        if let Some(result) = procedure.result.filter(|_| returned.is_none()) {
            types.push(ir.pointer_type());
            types.extend(self.has_length(result).then(|| ir.int_type(8)));
        }
        let conventions: Vec<_> = procedure.dummies.iter().map(|dummy| self.convention(*dummy)).collect();
        for convention in conventions {
            types.extend(parameter_types(ir, convention?));
        }
        types.extend(procedure.dummies.iter().filter(|dummy| self.has_length(**dummy)).map(|_| ir.int_type(8)));
        Ok(ir.function_type(returned, &types))
    }

    pub(super) fn routine_arguments(
        &mut self,
        procedure: &Procedure,
        function: FunctionValue<'c>,
    ) -> Lowered<Incoming<'c>> {
        let mut parameters = function.get_param_iter();
        self.frame.environment = self.host_of(procedure).and_then(|_| parameters.next());
        let mut result = None;
        if let (Some(id), None) = (procedure.result, self.returned_type(procedure)?) {
            let address = self.expect(parameters.next(), "a result's address")?;
            result = Some(Argument::new(address, self.has_length(id).then(|| parameters.next()).flatten()));
        }
        let mut arguments = Vec::new();
        for dummy in &procedure.dummies {
            let first = self.expect(parameters.next(), "a parameter")?;
            let rank = if let Convention::Strided(rank) = self.convention(*dummy)? { rank } else { 0 };
            arguments.push(Argument { dims: take_dims(&mut parameters, rank), ..Argument::new(first, None) });
        }
        for (argument, _) in arguments.iter_mut().zip(&procedure.dummies).filter(|(_, dummy)| self.has_length(**dummy))
        {
            argument.length = parameters.next();
        }
        Ok(Incoming { arguments, result })
    }

    pub(super) fn bind_dummy(&mut self, id: SymbolId, argument: &Argument<'c>) -> Lowered {
        let (ir, symbol, address) = (self.ir, &self.program[id], argument.first);
        let Some(variable) = symbol.variable() else {
            self.bind(id, View::scalar(address, Element::whole_number(ir, Type::Integer(8))));
            return Ok(());
        };
        let element = self.element_of(variable, argument.length, symbol.span)?;
        let view = match self.convention(id)? {
            Convention::Descriptor => {
                let holder = Holder { address, element, variable, mirrored: argument.copied };
                self.frame.bindings.insert(id, Binding::Indirect(holder));
                return Ok(());
            }
            Convention::Value(_) => self.temporary_with(element, element.unstored(ir, argument.first).into())?,
            Convention::Strided(_) => self.strided_dummy(id, variable, element, argument)?,
            Convention::Address if variable.value && !argument.copied => {
                let mut view = self.declared_view(address, variable, element)?;
                let (bytes, present) =
                    (view.bytes(ir), if variable.optional { ir.is_nonzero(address) } else { ir.truth(true) });
                let copy = self.scratch(bytes, element.align)?;
                self.when(present, |_| {
                    ir.copy(copy, address, bytes, element.align);
                    Ok(())
                })?;
                view.address = ir.select(present, copy, ir.null());
                view
            }
            Convention::Address => self.declared_view(address, variable, element)?,
        };
        self.bind(id, View { volatile: variable.volatile, ..view });
        Ok(())
    }

    fn strided_dummy(
        &mut self,
        id: SymbolId,
        variable: &'c Variable,
        element: Element<'c>,
        argument: &Argument<'c>,
    ) -> Lowered<View<'c>> {
        let mut view = View { dims: argument.dims.clone(), contiguous: false, ..View::scalar(argument.first, element) };
        if let Shape::Assumed(lowers) = &variable.shape {
            for (dim, lower) in view.dims.iter_mut().zip(lowers) {
                dim.lower = self.long(lower)?;
            }
        }
        if variable.contiguous && !matches!(variable.ty, Type::Class(_)) {
            view.dims[0].stride = element.bytes;
            // For an outlined kernel's dummy, the attribute speaks only of the first dimension.
            let owner = self.program[id].scope.and_then(|scope| self.program.enclosing_procedure(scope));
            let form = owner.and_then(|owner| self.program[owner].procedure()).map(|owner| &owner.form);
            view.contiguous = view.dims.len() == 1 || form != Some(&ProcedureForm::Outlined);
        }
        Ok(view)
    }

    pub(super) fn bind_result(&mut self, id: SymbolId, place: &Argument<'c>) -> Lowered {
        let (variable, address) = (self.variable(id)?, place.first);
        let element = self.element_of(variable, place.length, Span::NONE)?;
        if variable.is_indirect() {
            self.frame.bindings.insert(id, Binding::Indirect(Holder { address, element, variable, mirrored: false }));
            return Ok(());
        }
        let view = self.declared_view(address, variable, element)?;
        self.initialise(&view)?;
        self.bind(id, view);
        Ok(())
    }
}
