//! Constant expressions. Whatever is not constant, or would be an error, gives `None` and is left for run time.

mod arrays;
mod bits;
mod character;
mod complex;
mod designator;
mod elemental;
mod inquiry;
mod reductions;
mod scalar;
mod shape;
mod transfer;

use std::borrow::Cow;

use crate::*;

/// The most elements in a folded array, and characters in a folded string.
const MAX_ELEMENTS: usize = 100_000;

/// The most memory that one value may take. Its elements may be long strings, or structures with arrays of their own.
const MAX_BYTES: usize = 64 << 20;

/// Operands are folded before their operators, so looking deeper would only repeat a failure for every node above it.
const SHALLOW: u32 = 8;

/// The body of an implied do is folded whole, once its index has a value.
const DEEP: u32 = 200;

/// The value of `expr`, whose operands are already `Const` where they could be.
pub fn evaluate(program: &Program, expr: &Expr) -> Option<Value> {
    Folder::new(program, SHALLOW).value(expr).map(Cow::into_owned)
}

/// The extents of any expression, if all are known before the program runs. Empty for a scalar.
pub fn constant_extents(program: &Program, expr: &Expr) -> Option<Vec<i64>> {
    Folder::new(program, DEEP).extents(expr).into_iter().collect()
}

/// The length of a character expression, if it is known before the program runs.
pub fn constant_length(program: &Program, expr: &Expr) -> Option<u64> {
    Folder::new(program, DEEP).length(expr)
}

/// As assignment converts it, element by element. A character keeps its length.
pub fn convert(value: &Value, from: Type, to: Type) -> Option<Value> {
    map(value, &mut |element| scalar::convert(element, from, to))
}

/// A character value, or each of an array's, cut or padded with blanks.
pub fn with_length(value: &Value, length: u64) -> Option<Value> {
    let length = usize::try_from(length).ok().filter(|length| *length <= MAX_ELEMENTS)?;
    map(value, &mut |element| {
        let mut text = text(element)?.to_vec();
        text.resize(length, b' ');
        Some(Value::Character(text))
    })
}

/// What `variable` holds when it is given `value` of type `from`: converted, padded, and with its full shape.
/// A length or a shape that the declaration leaves open is the value's.
pub fn conform(value: &Value, from: Type, variable: &Variable) -> Option<Value> {
    let mut value = convert(value, from, variable.ty)?;
    if let Some(length @ Length::Expr(_)) = &variable.length {
        value = with_length(&value, length.constant()?)?;
    }
    match (variable.shape.constant_extents(), &value) {
        (Some(declared), _) if declared == extents(&value) => Some(value),
        (None, Value::Array { extents, .. }) if extents.len() == usize::from(variable.shape.rank()) => Some(value),
        (None, _) | (_, Value::Array { .. }) => None,
        (Some(declared), _) => Some(shaped(declared.clone(), copies(value, count(&declared)?)?)),
    }
}

/// `None` if they would take too much memory.
pub(crate) fn copies(value: Value, count: usize) -> Option<Vec<Value>> {
    fits(count, bytes_of(&value)).then(|| vec![value; count])
}

/// Whether one value may hold `count` parts of this size.
pub(crate) fn fits(count: usize, bytes: usize) -> bool {
    count.saturating_mul(bytes) <= MAX_BYTES
}

pub(crate) fn bytes_of(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::Character(text) => text.len(),
            Value::Array { elements: parts, .. } | Value::Structure(parts) => parts.iter().map(bytes_of).sum(),
            _ => 0,
        }
}

/// All the parts of one value, unless one is missing or they take too much memory.
fn collected(parts: impl Iterator<Item = Option<Value>>) -> Option<Vec<Value>> {
    let mut room = MAX_BYTES;
    parts.map(|part| part.filter(|part| room.checked_sub(bytes_of(part)).map(|left| room = left).is_some())).collect()
}

/// A value of the derived type `ty` with each component's default, and `Null` for those without one.
pub fn default_value(program: &Program, ty: SymbolId) -> Option<Value> {
    Folder::new(program, DEEP).structure(ty, &[])
}

struct Folder<'a> {
    program: &'a Program,
    /// The indices of the implied dos being run, and the dummies of the calls whose result's shape is being found.
    values: Vec<(SymbolId, Value)>,
    /// The extents of those calls' assumed-shape dummies.
    shapes: Vec<(SymbolId, Vec<Option<i64>>)>,
    levels_left: u32,
    /// Bounds the work of implied dos that yield nothing.
    iterations_left: usize,
}

impl<'a> Folder<'a> {
    fn new(program: &'a Program, levels: u32) -> Self {
        Folder {
            program,
            values: Vec::new(),
            shapes: Vec::new(),
            levels_left: levels,
            iterations_left: 4 * MAX_ELEMENTS,
        }
    }

    fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.levels_left = self.levels_left.checked_sub(1)?;
        let result = work(self);
        self.levels_left += 1;
        result
    }

    fn value(&mut self, expr: &'a Expr) -> Option<Cow<'a, Value>> {
        match &expr.kind {
            ExprKind::Const(value) => Some(Cow::Borrowed(value)),
            _ => self.deeper(|folder| folder.operation(expr)),
        }
    }

    fn integer(&mut self, expr: &'a Expr) -> Option<i64> {
        small(&*self.value(expr)?)
    }

    fn integer_or(&mut self, expr: Option<&'a Expr>, default: Option<i64>) -> Option<i64> {
        expr.map_or(default, |expr| self.integer(expr))
    }

    fn operation(&mut self, expr: &'a Expr) -> Option<Cow<'a, Value>> {
        let value = match &expr.kind {
            ExprKind::Const(_) => return self.value(expr),
            ExprKind::Paren(inner) => return self.value(inner),
            ExprKind::Var(id) => return self.variable(*id),
            ExprKind::Index { base, subscripts } => self.index(base, subscripts),
            ExprKind::Component { base, component } => self.component(base, *component),
            ExprKind::ComplexPart { base, imaginary } => map(&*self.value(base)?, &mut |element| match element {
                Value::Complex(re, im) => Some(Value::Real(if *imaginary { *im } else { *re })),
                _ => None,
            }),
            ExprKind::Substring { base, start, end } => self.substring(base, start.as_deref(), end.as_deref()),
            ExprKind::Negate(operand) => map(&*self.value(operand)?, &mut |element| scalar::negate(element, expr.ty)),
            ExprKind::Not(operand) => map(&*self.value(operand)?, &mut |x| Some(Value::Logical(!logical(x)?))),
            ExprKind::Binary(op, left, right) => {
                let (right, left) = (self.value(right)?, self.value(left)?);
                broadcast(&[Some(&left), Some(&right)], |pair| scalar::binary(*op, pair[0]?, pair[1]?, expr.ty))
            }
            ExprKind::Convert(operand) if self.program.is_nonzero_test(operand.ty, expr.ty) => {
                map(&*self.value(operand)?, &mut |element| Some(Value::Logical(*element != Value::Integer(0))))
            }
            ExprKind::Convert(operand) => convert(&*self.value(operand)?, operand.ty, expr.ty),
            ExprKind::Intrinsic(intrinsic, args) => self.intrinsic(*intrinsic, args, expr.ty),
            ExprKind::Array { items, length } => self.constructor(items, length.as_deref(), expr.ty),
            ExprKind::Structure(entries) => self.structure(expr.ty.derived()?, entries),
            ExprKind::Call(_) | ExprKind::Procedure(_) | ExprKind::Opaque => None,
        };
        value.map(Cow::Owned)
    }

    fn variable(&mut self, id: SymbolId) -> Option<Cow<'a, Value>> {
        if let Some((_, value)) = self.values.iter().rfind(|(bound, _)| *bound == id) {
            return Some(Cow::Owned(value.clone()));
        }
        let variable = self.program[id].variable().filter(|variable| variable.role == Role::Constant)?;
        variable.initial.as_ref()?.value().map(Cow::Borrowed)
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, args: &'a [Option<Expr>], ty: Type) -> Option<Value> {
        match intrinsic.class() {
            IntrinsicClass::Inquiry => return self.inquiry(intrinsic, args, ty),
            _ if intrinsic == Intrinsic::Transfer => return self.transfer(args, ty),
            IntrinsicClass::Elemental | IntrinsicClass::Transformational => {}
            _ => return None,
        }
        let mut owned = Vec::new();
        for arg in args {
            owned.push(if let Some(arg) = arg { Some(self.value(arg)?) } else { None });
        }
        let values: Vec<Option<&Value>> = owned.iter().map(Option::as_deref).collect();
        let types: Vec<Type> = args.iter().map(|arg| arg.as_ref().map_or(Type::None, |arg| arg.ty)).collect();
        if intrinsic.class() == IntrinsicClass::Elemental {
            broadcast(&values, |values| elemental::call(&Arguments { intrinsic, values, types: &types, result: ty }))
        } else {
            let call = Arguments { intrinsic, values: &values, types: &types, result: ty };
            inquiry::select_kind(&call)
                .or_else(|| character::transform(&call))
                .or_else(|| reductions::call(&call))
                .or_else(|| arrays::call(&call))
        }
    }

    fn constructor(&mut self, items: &'a [Item], length: Option<&'a Expr>, ty: Type) -> Option<Value> {
        let mut elements = Vec::new();
        self.items(items, ty, &mut elements, &mut 0)?;
        let longest = elements.iter().filter_map(text).map(|text| text.len() as i64).max();
        let array = vector(elements);
        match ty {
            // An empty value would forget its length.
            Type::Character(_) => with_length(&array, self.integer_or(length, Some(longest?))?.max(0) as u64),
            _ => Some(array),
        }
    }

    fn items(&mut self, items: &'a [Item], ty: Type, out: &mut Vec<Value>, bytes: &mut usize) -> Option<()> {
        for item in items {
            match item {
                Item::Expr(expr) => {
                    for element in elements(&*self.value(expr)?) {
                        *bytes += bytes_of(element);
                        out.push(scalar::convert(element, expr.ty, ty)?);
                    }
                }
                Item::Loop(range, items) => self.each_index(range, |folder| folder.items(items, ty, out, bytes))?,
            }
            if out.len() > MAX_ELEMENTS || *bytes > MAX_BYTES {
                return None;
            }
        }
        Some(())
    }

    /// The first value of an implied do's index, its step, and how many times it runs.
    fn trips(&mut self, range: &'a Range) -> Option<(i64, i64, i64)> {
        let (start, end) = (self.integer(&range.start)?, self.integer(&range.end)?);
        let step = self.integer_or(range.step.as_ref(), Some(1))?;
        Some((start, step, trip_count(end.checked_sub(start)?, step)?))
    }

    fn each_index(&mut self, range: &'a Range, mut body: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        let (start, step, trips) = self.trips(range)?;
        self.iterations_left = self.iterations_left.checked_sub(trips as usize)?;
        let levels = self.levels_left;
        if self.values.is_empty() {
            self.levels_left = DEEP;
        }
        let result = (0..trips).try_for_each(|trip| {
            self.values.push((range.variable, Value::Integer((start + trip * step).into())));
            let result = body(self);
            self.values.pop();
            result
        });
        self.levels_left = levels;
        result
    }

    fn structure(&mut self, ty: SymbolId, entries: &'a [Option<Expr>]) -> Option<Value> {
        let definition = self.program[ty].derived_type().filter(|definition| !definition.opaque)?;
        let values = definition.components.iter().enumerate().map(|(position, component)| {
            let variable = self.program[*component].variable();
            let given = entries.get(position).and_then(Option::as_ref).or(variable.and_then(|v| v.initial.as_ref()));
            Some(match (variable.filter(|variable| !variable.is_indirect()), given) {
                (None, given) => given.is_none_or(is_null).then_some(Value::Null)?,
                (Some(variable), Some(given)) => conform(&*self.value(given)?, given.ty, variable)?,
                (Some(variable @ Variable { ty: Type::Derived(inner), .. }), None) => {
                    conform(&self.deeper(|folder| folder.structure(*inner, &[]))?, variable.ty, variable)?
                }
                (Some(_), None) => Value::Null,
            })
        });
        collected(values).map(Value::Structure)
    }
}

/// A call of an intrinsic with constant arguments.
struct Arguments<'a> {
    intrinsic: Intrinsic,
    values: &'a [Option<&'a Value>],
    types: &'a [Type],
    result: Type,
}

impl Arguments<'_> {
    fn at(&self, position: usize) -> Option<&Value> {
        *self.values.get(position)?
    }

    fn named(&self, name: &str) -> Option<&Value> {
        self.intrinsic.argument(self.values, name).copied()
    }

    fn integer(&self, position: usize) -> Option<i128> {
        integer(self.at(position)?)
    }

    fn real(&self, position: usize) -> Option<f64> {
        if let Value::Real(x) = self.at(position)? { Some(*x) } else { None }
    }

    fn text(&self, position: usize) -> Option<&[u8]> {
        text(self.at(position)?)
    }

    fn backwards(&self) -> bool {
        self.named("back") == Some(&Value::Logical(true))
    }

    /// The `dim` argument counted from 0, if it is one of `rank`.
    fn dimension(&self, rank: usize) -> Option<usize> {
        usize::try_from(self.named("dim").map_or(Some(1), small)?).ok()?.checked_sub(1).filter(|dim| *dim < rank)
    }
}

fn is_null(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Const(Value::Null) | ExprKind::Intrinsic(Intrinsic::Null, _))
}

fn integer(value: &Value) -> Option<i128> {
    if let Value::Integer(value) = value { Some(*value) } else { None }
}

fn small(value: &Value) -> Option<i64> {
    integer(value)?.try_into().ok()
}

fn logical(value: &Value) -> Option<bool> {
    if let Value::Logical(value) = value { Some(*value) } else { None }
}

fn text(value: &Value) -> Option<&[u8]> {
    if let Value::Character(text) = value { Some(text) } else { None }
}

fn extents(value: &Value) -> &[i64] {
    if let Value::Array { extents, .. } = value { extents } else { &[] }
}

fn elements(value: &Value) -> &[Value] {
    if let Value::Array { elements, .. } = value { elements } else { std::slice::from_ref(value) }
}

/// The element at `offset` of an array, or the scalar that stands for all of them.
fn element(value: &Value, offset: usize) -> Option<&Value> {
    if let Value::Array { elements, .. } = value { elements.get(offset) } else { Some(value) }
}

/// The number of elements, if such an array may be folded.
fn count(extents: &[i64]) -> Option<usize> {
    let size = extents.iter().try_fold(1usize, |size, extent| size.checked_mul(usize::try_from(*extent).ok()?))?;
    (size <= MAX_ELEMENTS).then_some(size)
}

fn trip_count(distance: i64, step: i64) -> Option<i64> {
    Some(distance.checked_add(step)?.checked_div(step)?.max(0))
}

/// An array, or with no extents its one element.
fn shaped(extents: Vec<i64>, mut elements: Vec<Value>) -> Value {
    if extents.is_empty() && elements.len() == 1 { elements.remove(0) } else { Value::Array { extents, elements } }
}

fn vector(elements: Vec<Value>) -> Value {
    Value::Array { extents: vec![elements.len() as i64], elements }
}

fn map(value: &Value, each: &mut dyn FnMut(&Value) -> Option<Value>) -> Option<Value> {
    match value {
        Value::Array { extents, elements } => {
            Some(Value::Array { extents: extents.clone(), elements: collected(elements.iter().map(each))? })
        }
        _ => each(value),
    }
}

/// Applies `each` to corresponding elements of conformable operands.
fn broadcast(operands: &[Option<&Value>], each: impl Fn(&[Option<&Value>]) -> Option<Value>) -> Option<Value> {
    let mut arrays = operands.iter().flatten().filter(|operand| matches!(operand, Value::Array { .. }));
    let Some(first) = arrays.next() else { return each(operands) };
    if arrays.any(|other| extents(other) != extents(first)) {
        return None;
    }
    let results = (0..elements(first).len())
        .map(|offset| each(&operands.iter().map(|operand| element((*operand)?, offset)).collect::<Vec<_>>()));
    Some(shaped(extents(first).to_vec(), collected(results)?))
}
