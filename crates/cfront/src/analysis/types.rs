//! The source's types, as its debug information gives them.

use fortlift_backend::ir::Described;

mod tag {
    pub const ARRAY: u16 = 0x01;
    pub const CLASS: u16 = 0x02;
    pub const ENUMERATION: u16 = 0x04;
    pub const MEMBER: u16 = 0x0d;
    pub const POINTER: u16 = 0x0f;
    pub const REFERENCE: u16 = 0x10;
    pub const STRUCTURE: u16 = 0x13;
    pub const TYPEDEF: u16 = 0x16;
    pub const UNION: u16 = 0x17;
    pub const PARENT: u16 = 0x1c;
    pub const BASIC: u16 = 0x24;
    pub const CONST: u16 = 0x26;
    pub const VOLATILE: u16 = 0x35;
    pub const RESTRICT: u16 = 0x37;
    pub const RVALUE_REFERENCE: u16 = 0x42;
}

/// A structure that is reduced has at most this many.
const MOST_NUMBERS: usize = 64;

/// Without its other names.
#[derive(Clone, Copy, Debug)]
pub struct CType {
    node: Described,
    pub is_const: bool,
    pub is_restrict: bool,
}

/// Each with its size in bytes, or that of its real part.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Signed(u64),
    Unsigned(u64),
    Boolean,
    Real(u64),
    Complex(u64),
}

impl CType {
    /// `None` for `void`.
    pub fn of(node: Option<Described>) -> Option<CType> {
        let mut ty = CType { node: node?, is_const: false, is_restrict: false };
        while let own @ (tag::TYPEDEF | tag::CONST | tag::VOLATILE | tag::RESTRICT) = ty.node.tag() {
            ty.is_const |= own == tag::CONST;
            ty.is_restrict |= own == tag::RESTRICT;
            ty.node = ty.node.base_type()?;
        }
        Some(ty)
    }

    fn base(self) -> Option<CType> {
        CType::of(self.node.base_type())
    }

    pub fn is_reference(self) -> bool {
        matches!(self.node.tag(), tag::REFERENCE | tag::RVALUE_REFERENCE)
    }

    pub fn is_pointer(self) -> bool {
        self.node.tag() == tag::POINTER || self.is_reference()
    }

    pub fn is_array(self) -> bool {
        self.node.tag() == tag::ARRAY
    }

    /// A lambda's, among others.
    pub fn is_unnamed_class(self) -> bool {
        self.node.tag() == tag::CLASS && self.node.name().is_empty()
    }

    /// Such as `std::vector`, which is of no use until a constructor has set its pointers.
    pub fn manages_memory(self) -> bool {
        self.node.is_passed_by_reference() && !self.pointers().is_empty()
    }

    pub fn target(self) -> Option<CType> {
        self.is_pointer().then(|| self.base())?
    }

    /// What an array of any rank is made of, or else itself.
    pub fn element(self) -> CType {
        let inner = self.is_array().then(|| self.base()).flatten();
        inner.map_or(self, |inner| CType { is_const: self.is_const || inner.is_const, ..inner }.element())
    }

    /// `None` if only the running program knows.
    pub fn bytes(self) -> Option<u64> {
        Some(if self.is_pointer() { 8 } else { self.node.bits() / 8 }).filter(|bytes| *bytes > 0)
    }

    pub fn number(self) -> Option<Number> {
        let (name, bytes) = (self.node.name(), self.bytes()?);
        Some(match (self.node.tag(), name.as_str()) {
            (tag::ENUMERATION, _) => self.base().and_then(CType::number).unwrap_or(Number::Signed(bytes)),
            (tag::BASIC, "bool" | "_Bool") => Number::Boolean,
            (tag::BASIC, "float" | "double") => Number::Real(bytes),
            (tag::BASIC, _) if name.starts_with("complex") && bytes <= 16 => Number::Complex(bytes / 2),
            (tag::BASIC, _) if name.contains("unsigned") || name.starts_with("char") && name.ends_with("_t") => {
                Number::Unsigned(bytes)
            }
            (tag::BASIC, _)
                if ["char", "short", "int", "long"].iter().any(|it| name.contains(it)) && !name.contains("double") =>
            {
                Number::Signed(bytes)
            }
            _ => return None,
        })
    }

    /// Each with its offset and its name, which a base class lacks.
    fn members(self) -> Vec<(u64, String, CType)> {
        let member = |member: Described| {
            let is_stored = member.tag() == tag::PARENT || member.tag() == tag::MEMBER && member.bits() > 0;
            let ty = CType::of(is_stored.then(|| member.base_type())?)?;
            Some((member.offset_bits() / 8, member.name(), ty))
        };
        if self.is_class() { self.node.members().into_iter().filter_map(member).collect() } else { Vec::new() }
    }

    /// The pointer at this offset, and the way to it, such as `.rows[2]`.
    pub fn pointer_at(self, offset: u64) -> Option<(String, CType)> {
        if self.is_pointer() {
            return (offset == 0).then(|| (String::new(), self));
        }
        if self.is_array() {
            let (element, bytes) = (self.element(), self.element().bytes()?);
            return element.pointer_at(offset % bytes).map(|(way, ty)| (format!("[{}]{way}", offset / bytes), ty));
        }
        self.members().into_iter().find_map(|(start, name, member)| {
            let within = offset.checked_sub(start).filter(|within| member.bytes().is_some_and(|bytes| *within < bytes));
            let (way, ty) = member.pointer_at(within?)?;
            Some((if name.is_empty() { way } else { format!(".{name}{way}") }, ty))
        })
    }

    /// The pointers among its members and theirs, but not those in arrays. Each has its offset and its name.
    pub fn pointers(self) -> Vec<(u64, String, CType)> {
        let within = |(start, name, member): (u64, String, CType)| match member.is_pointer() {
            true => vec![(start, name, member)],
            false => member.pointers().into_iter().map(|(offset, name, ty)| (start + offset, name, ty)).collect(),
        };
        self.members().into_iter().flat_map(within).collect()
    }

    pub fn is_class(self) -> bool {
        matches!(self.node.tag(), tag::CLASS | tag::STRUCTURE | tag::UNION)
    }

    pub fn contains_array(self) -> bool {
        self.is_array() || self.members().into_iter().any(|(.., member)| member.contains_array())
    }

    /// The offset of each pointer in it, including those in arrays.
    pub fn get_pointer_offsets(self) -> Vec<u64> {
        let element = self.element();
        let get_member_offsets = |(start, _, member): (u64, String, CType)| {
            member.get_pointer_offsets().into_iter().map(move |offset| start + offset)
        };
        let offsets: Vec<_> = if element.is_pointer() {
            vec![0]
        } else {
            element.members().into_iter().flat_map(get_member_offsets).collect()
        };
        let Some(stride) = element.bytes().filter(|_| !offsets.is_empty()) else { return Vec::new() };
        let starts = (0..self.bytes().unwrap_or(0)).step_by(stride as usize);
        starts.flat_map(|start| offsets.iter().map(move |offset| start + offset)).collect()
    }

    /// The numbers in one of its elements, with their offsets. `None` if it holds anything else.
    pub fn numbers(self) -> Option<Vec<(u64, Number)>> {
        let (element, mut all) = (self.element(), Vec::new());
        if let Some(number) = element.number() {
            return Some(vec![(0, number)]);
        }
        for (start, _, member) in element.members().into_iter().filter(|_| element.node.tag() != tag::UNION) {
            let (inner, stride) = (member.numbers()?, member.element().bytes()?);
            let starts = (0..member.bytes()? / stride).take(MOST_NUMBERS + 1).map(|at| start + at * stride);
            all.extend(starts.flat_map(|start| inner.iter().map(move |(offset, number)| (start + offset, *number))));
        }
        (1..=MOST_NUMBERS).contains(&all.len()).then_some(all)
    }
}
