//! What PGI's compilers accept and gfortran does not.

use std::collections::HashSet;

use fortlift_diagnostics::Span;
use fortlift_sema::{Extension, Role, ScopeKind, Type};
use fortlift_syntax::ast::TypeSpecKind::{Complex, Integer, Logical, Real};
use fortlift_syntax::ast::{self, AttributeKind, Decl, IoVerb, KindSelector, PrefixKind, StmtKind, UnitKind};
use fortlift_syntax::{Text, text};

use crate::generator::Generator;
use crate::spelling::{LONGEST_NAME, shortened};
use crate::units::inner_blocks;

impl Generator<'_> {
    pub(crate) fn mend_extensions(&mut self) {
        let program = self.program;
        let mut module_names = HashSet::new();
        self.parsed.file.units.iter().for_each(|unit| self.survey_unit(unit, &mut module_names));
        for symbol in &program.symbols {
            // `curand_device` has a function with the name of the module `curand`.
            let is_curand = symbol.name == "curand" && symbol.is_from_library();
            if (is_curand || symbol.module.as_ref() == Some(&symbol.name))
                && symbol.variable().is_none_or(|it| it.role != Role::Component)
            {
                self.namesakes.insert(symbol.name.clone());
            }
            if matches!(symbol.variable().map(|variable| variable.ty), Some(Type::Real(2) | Type::Complex(2)))
                && !symbol.span.is_none()
            {
                self.unsupported(
                    symbol.span,
                    format!("half precision, the type of `{}`,", symbol.name),
                    "use `real(4)`",
                );
            }
        }
        self.rename(&module_names);
        let mut seen = Vec::new();
        for mended @ (span, extension) in &program.extensions {
            if seen.contains(&mended) {
                continue;
            }
            seen.push(mended);
            let text = match extension {
                Extension::IntegerAsLogical => None,
                Extension::LogicalComparison(between, op) => {
                    self.rewriter.replace(*between, format!(" {} ", op.spelling()));
                    Some(text!["(", *span, ")"])
                }
                Extension::CallWithoutParentheses => Some(text![*span, "()"]),
                Extension::Constant(ty, value) => self.literal(*ty, value),
                Extension::OtherName(intrinsic) => Some(intrinsic.name().into()),
                Extension::ImpliedKind(kind) => Some(format!(", kind={kind})").into()),
                Extension::LogicalNot => Some(" .not. ".into()),
                Extension::Hiding(names) => {
                    let rename =
                        |name| format!(", {} => {}", shortened(&format!("fl$hidden_{name}")), self.spelt(name));
                    Some(text![*span, names.iter().map(String::as_str).map(rename).collect::<String>()])
                }
                Extension::RealLimit => Some(text!["int(", *span, ")"]),
                // gfortran checks only a constant.
                Extension::FaultyFormat => {
                    Some(text!["merge(", *span, ", ", *span, ", command_argument_count() >= 0)"])
                }
            };
            text.into_iter().for_each(|text| self.rewriter.replace(*span, text));
        }
    }

    /// Integers that stand for logicals, but for those that were mended along with a transfer.
    pub(crate) fn mend_conditions(&mut self) {
        for (span, extension) in &self.program.extensions {
            if *extension == Extension::IntegerAsLogical && self.mended_conditions.insert(*span) {
                self.rewriter.replace(*span, self.convert_to_logical(Text::from(*span)));
            }
        }
    }

    /// Returns the logical expression that the integer expression `integer` stands for.
    pub(crate) fn convert_to_logical(&self, integer: Text) -> Text {
        if self.program.nonzero_is_true { text!["((", integer, ") /= 0)"] } else { text!["btest(", integer, ", 0)"] }
    }

    /// In an interface body, PGI finds the kind before `function` in the host without an `import`.
    pub(crate) fn spell_out_result_kind(&mut self, unit: &ast::Unit) {
        let (program, scope) = (self.program, &self.program[self.scope]);
        let ScopeKind::InterfaceBody(id) = scope.kind else { return };
        let Some(kind) = self.variable(program[id].procedure().and_then(|it| it.result)).and_then(|it| it.ty.kind())
        else {
            return;
        };
        for prefix in unit.prefixes() {
            if let PrefixKind::Type(spec) = &prefix.kind
                && let Integer(selector) | Real(selector) | Complex(selector) | Logical(selector) = &spec.kind
                && let KindSelector::Kind(expr) = selector
                && matches!(&expr.kind, ast::ExprKind::Name(name) if !scope.names.contains_key(&name.text))
            {
                self.rewriter.replace(expr.span, kind.to_string());
            }
        }
    }

    /// Mends statements whether or not they were analysed, and notes where module names stand.
    fn survey_unit(&mut self, unit: &ast::Unit, module_names: &mut HashSet<Span>) {
        match &unit.kind {
            UnitKind::Module => module_names.extend(unit.name.iter().chain(&unit.end_name).map(|name| name.span)),
            UnitKind::Submodule { ancestor, .. } => module_names.extend([ancestor.span]),
            _ => {}
        }
        self.survey(&unit.body, module_names);
        unit.contained.iter().for_each(|inner| self.survey_unit(inner, module_names));
    }

    fn survey(&mut self, block: &[ast::Stmt], module_names: &mut HashSet<Span>) {
        for stmt in block {
            match &stmt.kind {
                StmtKind::Decl(Decl::Use(used)) => module_names.extend([used.module.span]),
                StmtKind::Decl(Decl::Interface(interface)) => {
                    interface.bodies.iter().for_each(|body| self.survey_unit(body, module_names));
                }
                StmtKind::Io { verb: IoVerb::Open, controls, .. } => {
                    for keyword in controls.iter().flat_map(|control| &control.keyword).filter(|it| it.text == "name") {
                        self.rewriter.replace(keyword.span, "file");
                    }
                }
                // None of its text reaches gfortran.
                StmtKind::KernelLoop(..) => continue,
                StmtKind::Do(looped) => {
                    self.drop_locality(stmt, &looped.control);
                    if let ast::DoControl::Concurrent(header, _) = &looped.control {
                        self.declare_indices(stmt, header);
                    }
                }
                StmtKind::Forall(header, ..) | StmtKind::ForallAction(header, _) => self.declare_indices(stmt, header),
                StmtKind::Deallocate { objects, .. } => {
                    for object in objects {
                        if let ast::ExprKind::Apply { base, .. } = &object.kind {
                            self.rewriter.replace(Span { start: base.span.end, end: object.span.end }, " ");
                        }
                    }
                }
                _ => {}
            }
            inner_blocks(stmt).into_iter().for_each(|inner| self.survey(inner, module_names));
        }
    }

    /// Respells every name that is too long, starts with an underscore, or that a module shares with something in it.
    fn rename(&mut self, module_names: &HashSet<Span>) {
        let text = self.map.normalised();
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$');
        let mut start = 0;
        while let Some(&first) = text.get(start) {
            let rest = &text[start + 1..];
            // Elsewhere an underscore comes before a constant's kind.
            let follows_token = text[..start].last().is_some_and(|last| is_in_name(last) || *last == b'.');
            let starts_name =
                first.is_ascii_alphabetic() || first == b'_' && (!follows_token || rest.starts_with(b"_"));
            let length = 1 + match first {
                b'\'' | b'"' => {
                    rest.iter().position(|byte| *byte == first || *byte == b'\n').map_or(rest.len(), |at| at + 1)
                }
                _ if starts_name => rest.iter().take_while(|byte| is_in_name(byte)).count(),
                _ => 0,
            };
            let span = Span::new(start, start + length);
            if starts_name && (first == b'_' || length > LONGEST_NAME || !self.namesakes.is_empty()) {
                let name = self.map.text(span).to_ascii_lowercase();
                let keeps_name = module_names.contains(&span) || text[..start].trim_ascii_end().ends_with(b"%");
                let spelt = if keeps_name { shortened(&name) } else { self.spelt(&name) };
                if spelt != name {
                    self.rewriter.replace(span, spelt);
                }
            }
            start += length;
        }
    }

    /// gfortran takes only one `public` or `private` for a name, so the statements that repeat one lose it.
    pub(crate) fn drop_repeated_access(&mut self, block: &[ast::Stmt]) {
        let declarations = || {
            block
                .iter()
                .filter_map(|stmt| if let StmtKind::Decl(decl) = &stmt.kind { Some((stmt, decl)) } else { None })
        };
        let mut seen = HashSet::new();
        for (_, decl) in declarations() {
            let (attributes, names): (_, Vec<_>) = match decl {
                Decl::Entities { attributes, entities, .. } => {
                    (attributes, entities.iter().map(|it| &it.name).collect())
                }
                Decl::Type(definition) => (&definition.attributes, vec![&definition.name]),
                _ => continue,
            };
            for attribute in attributes {
                if let AttributeKind::Public | AttributeKind::Private = attribute.kind {
                    let public = matches!(attribute.kind, AttributeKind::Public);
                    seen.extend(names.iter().map(|name| (public, name.text.as_str())));
                }
            }
        }
        for (stmt, decl) in declarations() {
            let Decl::Access { public, names } = decl else { continue };
            let fresh: Vec<_> = names.iter().filter(|name| seen.insert((*public, &name.text))).collect();
            let is_repeated = if names.is_empty() { !seen.insert((*public, "")) } else { fresh.is_empty() };
            if is_repeated {
                self.rewriter.remove(stmt.head);
            } else if fresh.len() < names.len() {
                let keyword = if *public { "public :: " } else { "private :: " };
                self.rewriter.replace(stmt.head, text![keyword, Text::join(fresh.iter().map(|name| name.span), ", ")]);
            }
        }
    }
}
