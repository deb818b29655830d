//! A kernel under construction: its scope, dummies and locals.

use fortlift_abi::{MAX_BLOCK_THREADS, WARP_SIZE};
use fortlift_diagnostics::{SourceMap, Span};
use fortlift_offload::{AXES, Work};
use fortlift_sema::*;

use crate::build::*;
use crate::capture::Captures;
use crate::{Argument, Stage};

pub struct Kernel<'a> {
    pub program: &'a mut Program,
    pub map: &'a SourceMap,
    pub at: At,
    pub work: Work,
    pub captures: Captures,
    pub launch_bounds: Option<(u32, Option<u32>)>,
    /// For each axis along which a directive has iterations run at once, that directive.
    pub parallel_axes: [Option<Span>; AXES],
    /// Where new variables are declared.
    pub scope: ScopeId,
    symbol: SymbolId,
    outermost: ScopeId,
    dummies: Vec<SymbolId>,
    arguments: Vec<Argument>,
    dim3: SymbolId,
    axes: [SymbolId; 3],
    exchanges: Vec<(usize, Expr)>,
}

impl<'a> Kernel<'a> {
    pub fn new(program: &'a mut Program, map: &'a SourceMap, name: String, span: Span, work: Work) -> Self {
        let mut add =
            |name: &str, kind| program.add_symbol(Symbol { name: name.into(), span, module: None, scope: None, kind });
        // The user's file need not have `dim3`.
        let component = Variable { ty: Type::Integer(4), role: Role::Component, ..Variable::default() };
        let axes = ["x", "y", "z"].map(|name| add(name, SymbolKind::Variable(Box::new(component.clone()))));
        let definition = DerivedType { components: axes.to_vec(), ..DerivedType::default() };
        let dim3 = add("dim3", SymbolKind::Type(Box::new(definition)));
        let symbol = add(&name, SymbolKind::Unknown);
        let scope = program.add_scope(Scope::new(ScopeKind::Procedure(symbol), None, span));
        let (dummies, arguments, captures) = Default::default();
        Kernel {
            program,
            map,
            at: At(span),
            work,
            captures,
            launch_bounds: None,
            parallel_axes: [None; AXES],
            scope,
            symbol,
            outermost: scope,
            dummies,
            arguments,
            dim3,
            axes,
            exchanges: Vec::new(),
        }
    }

    /// For adding to a routine's body. Its variables are those of a construct, `scope`, to be put around that.
    pub fn within_routine(program: &'a mut Program, map: &'a SourceMap, span: Span) -> Self {
        let kernel = Kernel::new(program, map, String::new(), span, Work::default());
        kernel.program[kernel.scope].kind = ScopeKind::Construct;
        kernel
    }

    /// The host's data that a dummy stands for.
    pub fn argument_for(&self, dummy: SymbolId) -> Option<(&Expr, Passing)> {
        let argument = &self.arguments[self.dummies.iter().position(|id| *id == dummy)?];
        if let Argument::Host(expr, passing) = argument { Some((expr, *passing)) } else { None }
    }

    /// It was declared by this kernel.
    pub fn owns(&self, id: SymbolId) -> bool {
        id > self.symbol
    }

    /// It is on each thread's stack, unless it has been placed elsewhere.
    pub fn is_local(&self, id: SymbolId) -> bool {
        let is_plain = |it: &Variable| matches!(it.role, Role::Plain | Role::Index) && !it.saved;
        self.owns(id) && self.program[id].variable().is_some_and(is_plain)
    }

    pub fn declare(&mut self, scope: ScopeId, name: &str, span: Span, variable: Variable) -> SymbolId {
        let kind = SymbolKind::Variable(Box::new(variable));
        let id = self.program.add_symbol(Symbol { name: name.into(), span, module: None, scope: Some(scope), kind });
        self.program[scope].declared.push(id);
        id
    }

    /// It has no span, which hides it from debuggers, unless it comes to stand for a variable of the user's.
    pub fn local_with(&mut self, name: &str, local: Variable) -> Expr {
        let id = self.declare(self.outermost, name, Span::NONE, local);
        variable(self.program, id, Span::NONE)
    }

    pub fn local(&mut self, name: &str, ty: Type) -> Expr {
        self.local_with(name, Variable { ty, ..Variable::default() })
    }

    /// It counts from 0.
    pub fn shared_array(&mut self, ty: Type, length: u64) -> Expr {
        let shape = Shape::Explicit(vec![Bounds { lower: long(0), upper: long(length as i64 - 1) }]);
        self.local_with("partials", Variable { ty, shape, memory: Some(Memory::Shared), ..Variable::default() })
    }

    /// An element for each warp, and one more. Reductions take turns with one array for each type and part.
    pub fn exchange(&mut self, part: usize, ty: Type) -> Expr {
        if let Some((_, known)) = self.exchanges.iter().find(|(at, array)| *at == part && array.ty == ty) {
            return known.clone();
        }
        let array = self.shared_array(ty, (MAX_BLOCK_THREADS / WARP_SIZE + 1).into());
        self.exchanges.push((part, array.clone()));
        array
    }

    /// `None` if no kernel can take such a dummy.
    pub fn dummy(&mut self, name: &str, dummy: Variable, argument: impl FnOnce(Passing) -> Argument) -> Option<Expr> {
        let id = self.declare(self.outermost, name, self.at.0, Variable { role: Role::Dummy, ..dummy });
        self.arguments.push(argument(self.program.passing(id)?));
        self.dummies.push(id);
        Some(variable(self.program, id, Span::NONE))
    }

    fn supplied(&mut self, name: &str, dummy: Variable, argument: Argument) -> Expr {
        let own = self.dummy(name, dummy, |_| argument).expect("integers and assumed-size arrays can be passed");
        own.root().into_iter().for_each(|id| self.program[id].span = Span::NONE);
        own
    }

    /// An 8-byte integer that the runtime works out.
    pub fn figure(&mut self, name: &str, argument: Argument) -> Expr {
        self.supplied(name, Variable { ty: LONG, value: true, ..Variable::default() }, argument)
    }

    /// Scratch memory, as an array that counts from 0.
    pub fn buffer(&mut self, index: usize, ty: Type) -> Expr {
        let shape = Shape::AssumedSize(Vec::new(), Box::new(long(0)));
        let dummy = Variable { ty, shape, memory: Some(Memory::Device), ..Variable::default() };
        self.supplied("scratch", dummy, Argument::Buffer(index))
    }

    /// `blockDim` or `gridDim` along an axis.
    pub fn size(&self, which: Intrinsic, axis: usize) -> Expr {
        let base = Box::new(intrinsic(which, &[], Type::Derived(self.dim3)));
        convert(scalar(ExprKind::Component { base, component: self.axes[axis] }, Type::Integer(4)), LONG)
    }

    /// `threadIdx` or `blockIdx` along an axis, counting from 0.
    pub fn index(&self, which: Intrinsic, axis: usize) -> Expr {
        minus(&self.size(which, axis), &long(1))
    }

    /// `index` over all three axes, which have the sizes `within`.
    pub fn linear_index(&self, which: Intrinsic, within: Intrinsic) -> Expr {
        let inwards = |outer: Expr, axis| plus(&self.index(which, axis), &times(&self.size(within, axis), &outer));
        [1, 0].into_iter().fold(self.index(which, 2), inwards)
    }

    pub fn block_threads(&self) -> Expr {
        (0..3).fold(long(1), |all, axis| times(&all, &self.size(Intrinsic::BlockDim, axis)))
    }

    /// On the CPU a block is one thread, and the compiler must know it.
    pub fn by_device(&self, on_cpu: &Expr, on_gpu: &Expr) -> Expr {
        intrinsic(Intrinsic::Merge, &[on_cpu, on_gpu, &self.runs_in_ranges()], on_gpu.ty)
    }

    /// True where each block is one thread with a contiguous range of iterations.
    pub fn runs_in_ranges(&self) -> Expr {
        if self.work.sees_threads { flag(false) } else { intrinsic(Intrinsic::OnCpu, &[], FLAG) }
    }

    pub fn finish(mut self, body: Block) -> Stage {
        self.describe_aliasing();
        self.program[self.outermost].body = body;
        self.program[self.symbol].kind = SymbolKind::Procedure(Box::new(Procedure {
            form: ProcedureForm::Outlined,
            runs_on: RunsOn::Kernel,
            explicit: true,
            launch_bounds: self.launch_bounds,
            dummies: self.dummies,
            body: Some(self.outermost),
            ..Procedure::default()
        }));
        Stage { kernel: self.symbol, work: self.work, arguments: self.arguments, has_guards: self.captures.has_guards }
    }
}
