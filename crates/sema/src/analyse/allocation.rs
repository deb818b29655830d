//! `allocate` and `deallocate`.

use fortlift_diagnostics::codes::sema::{ARGUMENT_MISMATCH, NOT_ASSIGNABLE, SHAPE_MISMATCH, TYPE_MISMATCH};
use fortlift_diagnostics::spelling::nearest;
use fortlift_syntax::ast::{self, Arg, ArgValue, ExprKind as Ast};

use super::judgement::argument_exprs;
use super::{Analyser, Checked, fault, respelt};
use crate::*;

/// `align` is PGI's, and asks for nothing that device memory lacks.
const ALLOCATE_OPTIONS: [&str; 7] = ["source", "mold", "stat", "errmsg", "pinned", "stream", "align"];

/// gfortran does not see a statement that is rewritten, or one in device code.
fn check_keywords(options: &[Arg], known: &[&str]) -> Checked<()> {
    let keywords: Vec<_> = options.iter().flat_map(|option| &option.keyword).collect();
    for (position, ast::Name { text, span }) in keywords.iter().enumerate() {
        if !known.contains(&text.as_str()) {
            let help = format!("its options are `{}=`", known.join("=`, `"));
            let fault = fault(ARGUMENT_MISMATCH, *span, format!("this statement has no option `{text}=`"), help);
            return Err(respelt(fault, *span, nearest(text, known.iter().copied(), 2)));
        }
        if keywords[..position].iter().any(|earlier| earlier.text == *text) {
            return Err(fault(ARGUMENT_MISMATCH, *span, format!("`{text}=` is given twice"), "remove one of them"));
        }
    }
    Ok(())
}

impl Analyser<'_> {
    pub(super) fn allocate(
        &mut self,
        type_spec: Option<&ast::TypeSpec>,
        objects: &[ast::Expr],
        options: &[Arg],
    ) -> Checked<StmtKind> {
        check_keywords(options, &ALLOCATE_OPTIONS)?;
        let mut allocate = Allocate {
            objects: Vec::new(),
            type_spec: type_spec.map(|spec| Checked::Ok((self.type_of_spec(spec)?, spec.span))).transpose()?,
            length: match type_spec.map(|spec| &spec.kind) {
                Some(ast::TypeSpecKind::Character { length: Some(ast::Length::Expr(length)), .. }) => {
                    Some(self.lenient(length))
                }
                _ => None,
            },
            source: self.option(options, "source")?,
            mold: self.option(options, "mold")?,
            stat: self.option(options, "stat")?,
            errmsg: self.option(options, "errmsg")?,
            pinned: self.option(options, "pinned")?,
            stream: self.option(options, "stream")?,
        };
        for written in objects {
            let (object, bounds) = self.with_new_bounds(written)?;
            self.check_allocatable(&object)?;
            let model = allocate.source.as_ref().or(allocate.mold.as_ref());
            let shaped = if bounds.is_empty() {
                model.map_or(0, |model| model.rank) == object.rank
            } else {
                bounds.iter().all(|bound| bound.upper.is_some())
            };
            if !shaped {
                let title = format!("the bounds of `{}` are missing", self.text(object.span));
                return Err(fault(
                    SHAPE_MISMATCH,
                    written.span,
                    title,
                    "give them, as in `a(n)`, or a `source=` or `mold=` of its rank",
                ));
            }
            if let Some(model) = model.filter(|it| it.ty != object.ty && it.ty.kind().and(object.ty.kind()).is_some()) {
                let [from, to] = [model, &object].map(|it| (self.text(it.span), self.program.type_name(it.ty)));
                let title = format!("`{}` is {}, but `{}` is {}", from.0, from.1, to.0, to.1);
                return Err(fault(TYPE_MISMATCH, model.span, title, "allocate it with bounds, and then assign it"));
            }
            allocate.objects.push(Allocation { object, bounds, span: written.span });
        }
        Ok(StmtKind::Allocate(Box::new(allocate)))
    }

    pub(super) fn deallocate(&mut self, objects: &[ast::Expr], options: &[Arg]) -> Checked<StmtKind> {
        check_keywords(options, &["stat", "errmsg"])?;
        let objects = objects.iter().map(|object| self.allocatable(object)).collect::<Checked<_>>()?;
        let mut option = |name| Checked::Ok(self.option(options, name)?.map(Box::new));
        Ok(StmtKind::Deallocate { objects, stat: option("stat")?, errmsg: option("errmsg")? })
    }

    /// `object(bounds)` in an `allocate` or a pointer assignment.
    pub(super) fn with_new_bounds(&mut self, written: &ast::Expr) -> Checked<(Expr, Vec<NewBounds>)> {
        let Ast::Apply { base, args } = &written.kind else { return Ok((self.operand(written)?, Vec::new())) };
        let object = self.operand(base)?;
        if usize::from(object.rank) != args.len() {
            let title =
                format!("`{}` has rank {}, but {} bounds are given", self.text(object.span), object.rank, args.len());
            return Err(fault(SHAPE_MISMATCH, written.span, title, "give bounds for each dimension"));
        }
        let mut bounds = Vec::new();
        for arg in args {
            let (lower, upper) = match &arg.value {
                ArgValue::Expr(upper) => (None, Some(upper)),
                ArgValue::Range { start, end, step: None } => (start.as_deref(), end.as_deref()),
                _ => {
                    return Err(fault(
                        SHAPE_MISMATCH,
                        arg.span,
                        "these are not bounds",
                        "write `upper` or `lower:upper`",
                    ));
                }
            };
            let mut bound =
                |bound: Option<&ast::Expr>| bound.map(|bound| self.or_opaque(bound, |this| this.integer(bound)));
            bounds.push(NewBounds { lower: bound(lower), upper: bound(upper) });
        }
        Ok((object, bounds))
    }

    fn allocatable(&mut self, object: &ast::Expr) -> Checked<Expr> {
        let object = self.operand(object)?;
        self.check_allocatable(&object).map(|()| object)
    }

    fn check_allocatable(&self, object: &Expr) -> Checked<()> {
        if object.whole().and_then(|id| self.program[id].variable()).is_some_and(Variable::is_indirect) {
            return Ok(());
        }
        let title = format!("`{}` is not allocatable or a pointer", self.text(object.span));
        Err(fault(NOT_ASSIGNABLE, object.span, title, "declare it `allocatable`, with `:` for each dimension"))
    }

    fn option(&mut self, options: &[Arg], keyword: &str) -> Checked<Option<Expr>> {
        let given = options.iter().find(|option| option.keyword.as_ref().is_some_and(|own| own.text == keyword));
        given.and_then(|option| argument_exprs(option).pop()).map(|value| self.expr(value)).transpose()
    }
}
