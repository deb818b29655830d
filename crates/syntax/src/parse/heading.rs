//! The statements that open and close program units.

use super::cursor::{Cursor, Parse, fault};
use super::item::{Item, Kind, Position};
use super::types::TypePlace;
use crate::ast::{Decl, Heading, Prefix, PrefixKind, Target, UnitKind};

const WORD_PREFIXES: [(&str, PrefixKind); 6] = [
    ("pure", PrefixKind::Pure),
    ("impure", PrefixKind::Impure),
    ("elemental", PrefixKind::Elemental),
    ("recursive", PrefixKind::Recursive),
    ("non_recursive", PrefixKind::NonRecursive),
    ("module", PrefixKind::Module),
];

impl Cursor<'_> {
    /// Where the keyword ends, if this statement opens a procedure, and which kind that is. Parses nothing.
    pub fn find_procedure(&self, position: Position) -> Option<(Kind, usize)> {
        const TYPES: [&str; 10] = [
            "integer",
            "real",
            "complex",
            "logical",
            "character",
            "double precision",
            "double complex",
            "byte",
            "type",
            "class",
        ];
        const WITH_ARGUMENTS: [&str; 3] = ["attributes", "launch_bounds", "cluster_dims"];
        let mut ahead = *self;
        let (mut typed, mut separate) = (false, false);
        loop {
            if !(typed && self.blankless) && ahead.keyword("subroutine") {
                return (!typed || ahead.at_name()).then_some((Kind::Subroutine, ahead.at));
            }
            if ahead.keyword("function") {
                // In a fixed-form body, `real functions(n)` declares an array.
                let named = ahead.at_name() && (!self.blankless || ahead.byte(ahead.name_end()) == b'(');
                let declares = typed && (!named || self.blankless && position == Position::Body);
                return (!declares).then_some((Kind::Function, ahead.at));
            }
            if separate && ahead.keyword("procedure") {
                return (position != Position::Interface).then_some((Kind::Procedure, ahead.at));
            }
            if let Some((word, _)) = WORD_PREFIXES.iter().find(|(word, _)| ahead.keyword(word)) {
                separate = *word == "module";
                let names_module = if self.blankless {
                    position == Position::BetweenUnits
                } else {
                    ahead.name_end() == self.text.len()
                };
                if separate && names_module {
                    return None;
                }
                continue;
            }
            if !typed && TYPES.iter().any(|word| ahead.keyword(word)) {
                typed = true;
                if ahead.eat("*") && ahead.at_digit() {
                    ahead.unsigned("").ok()?;
                }
            } else if !WITH_ARGUMENTS.iter().any(|word| ahead.keyword(word)) {
                return None;
            }
            if ahead.peek() == b'(' {
                ahead.advance_to(ahead.after_group(ahead.at));
            }
        }
    }

    pub fn procedure_header(&mut self, kind: Kind) -> Parse<Item> {
        let mut prefixes = Vec::new();
        while !self.keyword(kind.word()) {
            prefixes.push(self.procedure_prefix()?);
        }
        let name = Some(self.name()?);
        if kind == Kind::Procedure {
            return Ok(Item::Header(UnitKind::ModuleProcedure(prefixes), name));
        }
        if kind == Kind::Function && self.peek() != b'(' {
            return Err(self.expected("`(`"));
        }
        let heading = self.heading(prefixes)?;
        Ok(Item::Header(
            if kind == Kind::Function { UnitKind::Function(heading) } else { UnitKind::Subroutine(heading) },
            name,
        ))
    }

    fn procedure_prefix(&mut self) -> Parse<Prefix> {
        let start = self.at;
        let exprs = |this: &mut Self| this.parenthesised(|this| this.list(Self::expr));
        let kind = if let Some((_, kind)) = WORD_PREFIXES.iter().find(|(word, _)| self.keyword(word)) {
            kind.clone()
        } else if self.keyword("attributes") {
            PrefixKind::Attributes(self.parenthesised(|this| this.list(Self::target))?)
        } else if self.keyword("launch_bounds") {
            PrefixKind::LaunchBounds(exprs(self)?)
        } else if self.keyword("cluster_dims") {
            PrefixKind::ClusterDims(exprs(self)?)
        } else {
            let type_spec = self.declared_type(TypePlace::Declaration)?;
            PrefixKind::Type(type_spec.ok_or_else(|| self.expected("`subroutine` or `function`"))?)
        };
        Ok(Prefix { kind, span: self.span_from(start) })
    }

    fn target(&mut self) -> Parse<Target> {
        let name = self.name()?;
        match name.text.as_str() {
            "host" => Ok(Target::Host),
            "device" => Ok(Target::Device),
            "global" => Ok(Target::Global),
            "grid_global" => Ok(Target::GridGlobal),
            other => {
                let help = "write `global` for a kernel, or `device`, `host` or `grid_global`";
                Err(fault(name.span, format!("`{other}` is not an attribute of a procedure"), help))
            }
        }
    }

    fn heading(&mut self, prefixes: Vec<Prefix>) -> Parse<Heading> {
        let dummy = |this: &mut Self| if this.eat("*") { Ok(None) } else { this.name().map(Some) };
        let dummies = self.after("(", |this| this.list_until(")", dummy))?.unwrap_or_default();
        let early_bind = self.bind()?;
        let result = self.word("result").then(|| self.parenthesised(Self::name)).transpose()?;
        let bind = if early_bind.is_some() { early_bind } else { self.bind()? };
        Ok(Heading { prefixes, dummies, result, bind })
    }

    pub fn entry(&mut self) -> Parse<Item> {
        Ok(Decl::Entry(self.name()?, self.heading(Vec::new())?).into())
    }

    pub fn named_header(&mut self, kind: UnitKind) -> Parse<Item> {
        Ok(Item::Header(kind, Some(self.name()?)))
    }

    pub fn submodule_header(&mut self) -> Parse<Item> {
        let (ancestor, parent) = self.parenthesised(|this| Ok((this.name()?, this.after(":", Self::name)?)))?;
        self.named_header(UnitKind::Submodule { ancestor, parent })
    }

    /// Takes `end`, with the kind of thing that it names.
    pub fn end_keyword(&mut self, in_block: bool) -> Option<Option<Kind>> {
        let mut ahead = *self;
        if !ahead.prefix("end") {
            return None;
        }
        // `end block data` may also close a block named `data`.
        let possible = |kind: Kind| kind != Kind::BlockData || !in_block;
        let kind =
            Kind::WORDS.iter().find(|(word, kind)| possible(*kind) && ahead.keyword(word)).map(|(_, kind)| *kind);
        (kind.is_some() || ahead.at_end()).then(|| *self = ahead).map(|()| kind)
    }

    pub fn end_statement(&mut self, kind: Option<Kind>) -> Parse<Item> {
        if kind == Some(Kind::Team) {
            self.optional_args()?;
        }
        Ok(Item::End(kind, self.when(!self.at_end(), Self::generic_name)?))
    }
}
