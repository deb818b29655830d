//! The C for each directive. It is valid in every dialect of C and C++, and takes one line.

use std::fmt::Write;

use fortlift_abi::acc::{ANY_DEVICE, Action, Target, queue};
use fortlift_abi::c::UNKNOWN_LENGTH;
use fortlift_diagnostics::Place;
use fortlift_offload::acc::{DataAction, Directive, Kind};

use super::{Operand, Written};
use crate::{Language, Options};

/// Functions that nothing defines. Each takes a directive's position or an operand's key first.
pub mod marker {
    pub const PREFIX: &str = "__fortlift_marks_";
    /// Where the host launches a region's kernels, with the runtime's handle.
    pub const LAUNCH: &str = "__fortlift_marks_launch";
    /// Around a region's own text, or an atomic statement.
    pub const START: &str = "__fortlift_marks_start";
    pub const END: &str = "__fortlift_marks_end";
    /// Before the markers of a loop's clauses, if it has any.
    pub const CLAUSES: &str = "__fortlift_marks_clauses";
    /// Before a loop.
    pub const LOOP: &str = "__fortlift_marks_loop";
    /// An integer in a clause.
    pub const VALUE: &str = "__fortlift_marks_value";
    /// The address of a variable or of element 0, a local pointer to its type, and a subarray's offset and size.
    pub const VARIABLE: &str = "__fortlift_marks_variable";
    /// For a private C++ variable: its constructor and its destructor, or null for a trivial one, and an element's size.
    pub const OBJECT: &str = "__fortlift_marks_object";
    /// The class template that has those functions.
    pub const OBJECT_FUNCTIONS: &str = "__fortlift_object";
    /// Before `main`: the action, the address and the size of a global variable in `declare`.
    pub const DECLARED: &str = "__fortlift_marks_declared";
    /// Annotations of functions: a `routine` directive's position follows, or the name of a lambda.
    pub const ROUTINE: &str = "fortlift.routine.";
    pub const LAMBDA: &str = "fortlift.lambda.";
}

const ADDRESS: &str = "const volatile void *";

/// The primary template is for types that need no call, or that do not allow it.
const OBJECT_TEMPLATES: &str = "struct __fortlift_placement { void *address; }; \
    __attribute__((nodebug)) inline void *operator new(unsigned long, __fortlift_placement __at) { return __at.address; } \
    template <class _Tp, int _Action> struct __fortlift_object { \
      __attribute__((nodebug)) static void run(void *, void *) {} }; \
    template <class _Tp> struct __fortlift_object<_Tp, 1> { __attribute__((nodebug)) static void run(void *__to, void *) { \
      __fortlift_placement __at = { __to }; ::new (__at) _Tp; } }; \
    template <class _Tp> struct __fortlift_object<_Tp, 2> { __attribute__((nodebug)) static void run(void *__to, void *__from) { \
      __fortlift_placement __at = { __to }; ::new (__at) _Tp(*(_Tp *)__from); } }; \
    template <class _Tp> struct __fortlift_object<_Tp, 3> { __attribute__((nodebug)) static void run(void *__to, void *) { \
      ((_Tp *)__to)->~_Tp(); } }; ";

pub fn prelude(options: &Options) -> String {
    let (text, item) = ("const char *", format!("void *, long, long, const char *, {ADDRESS}"));
    let routines = [
        format!("void *fortlift_c_open(long, long, {text}, {text})"),
        "void fortlift_c_wait(void *, long, long, long)".into(),
        format!("void fortlift_c_variable({item}, long, long)"),
        format!("void fortlift_c_subarray({item}, {ADDRESS}, long, long, const long *)"),
        format!("void *fortlift_c_use(void *, long, {text}, {ADDRESS})"),
        "void fortlift_c_ready(void *)".into(),
        "void fortlift_c_close(void **)".into(),
        format!("void fortlift_c_calling({text}, {text})"),
        "void fortlift_c_init(long, long)".into(),
        "void fortlift_c_set(long, long)".into(),
        "void fortlift_c_shutdown(long, long)".into(),
        "void fortlift_c_default_queue(long)".into(),
        "void fortlift_c_target(long)".into(),
        format!("void {}(long, void *)", marker::LAUNCH),
        format!("void {}(long)", marker::START),
        format!("void {}(long)", marker::END),
        format!("void {}(long)", marker::CLAUSES),
        format!("void {}(long)", marker::LOOP),
        format!("void {}(long, long)", marker::VALUE),
        format!("void {}(long, {ADDRESS}, {ADDRESS}, long, long)", marker::VARIABLE),
        format!("void {}(long, void (*)(void *, void *), void (*)(void *, void *), long)", marker::OBJECT),
        format!("void {}(long, long, {ADDRESS}, long)", marker::DECLARED),
    ];
    let linkage = if options.language == Language::Cxx { "extern \"C\"" } else { "extern" };
    let mut code: String = routines.iter().map(|it| format!("{linkage} {it} __attribute__((nothrow)); ")).collect();
    if options.language == Language::Cxx {
        code += OBJECT_TEMPLATES;
    }
    if options.target != Target::Gpu {
        code += &at_start("target", &format!("fortlift_c_target({});", options.target as i64));
    }
    code
}

/// Ahead of the program's own constructors, which may hold directives.
fn at_start(name: &str, body: &str) -> String {
    format!("__attribute__((constructor(101))) static void __fortlift_{name}(void) {{ {body} }}")
}

fn literal(text: &str) -> String {
    let escaped = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(escaped).collect::<String>())
}

/// As the runtime's `Site` takes it.
pub fn site(place: &Place, name: &str) -> String {
    format!("{place}\n{name}\n{}", place.source_line)
}

/// The comma makes an array a pointer, which is then of another type.
fn is_pointer(code: &str, language: Language) -> String {
    match language {
        Language::Cxx => format!("__is_pointer(__typeof__({code}))"),
        Language::C => format!(
            "(__builtin_classify_type({code}) == 5 && __builtin_types_compatible_p(__typeof__({code}), __typeof__((void)0, ({code}))))"
        ),
    }
}

fn long(operand: Option<&Operand>, otherwise: i64) -> String {
    operand.map_or_else(|| format!("({}L - 1)", otherwise.wrapping_add(1)), |it| format!("(long)({})", it.code))
}

pub struct Speller<'a> {
    pub id: usize,
    pub written: &'a Written,
    pub options: &'a Options,
}

impl Speller<'_> {
    fn directive(&self) -> &Directive<Operand> {
        &self.written.directive
    }

    fn handle(&self) -> String {
        format!("__fortlift_directive_{}", self.id)
    }

    fn origin(&self) -> String {
        format!("{}, __func__", literal(&site(&self.written.place, "")))
    }

    fn condition(&self) -> String {
        let Directive { condition, on_host, .. } = self.directive();
        let wanted = condition.as_ref().map_or("1".into(), |it| format!("({})", it.code));
        match on_host {
            Some(Some(on_host)) => format!("{wanted} && !({})", on_host.code),
            Some(None) => "0".into(),
            None => wanted,
        }
    }

    /// Declares the handle, which is null unless the directive acts on a device.
    fn open(&self, closes_itself: bool) -> String {
        let construct = self.directive().kind.construct().map_or(0, |construct| construct as i64);
        let queue = self.directive().queue.as_ref().filter(|_| !self.options.ignores_async);
        let queue = queue.map_or(long(None, queue::SYNCHRONOUS), |queue| long(queue.as_ref(), queue::NO_VALUE));
        let cleanup = if closes_itself { "__attribute__((cleanup(fortlift_c_close)))" } else { "" };
        let (handle, condition, origin) = (self.handle(), self.condition(), self.origin());
        format!(
            "void *{handle} {cleanup} = {condition} ? fortlift_c_open({construct}, {queue}, {origin}) : (void *)0; "
        )
    }

    /// The lower bound, the length, the element's size and whether it is reached by a pointer, for each dimension.
    fn dimensions(&self, operand: &Operand) -> Vec<[String; 4]> {
        let mut array = format!("({})", operand.code);
        let dimension = |bounds: &super::clauses::Bounds| {
            let (lower, is_pointer) = (format!("(long)({})", bounds.lower), is_pointer(&array, self.options.language));
            let (whole, element) = (format!("(long)sizeof {array}"), format!("(long)sizeof {array}[0]"));
            let to_end = || format!("({is_pointer} ? {} : {whole} / {element} - {lower})", long(None, UNKNOWN_LENGTH));
            let length = bounds.length.as_ref().map_or_else(to_end, |length| format!("(long)({length})"));
            array += "[0]";
            [lower, length, element, is_pointer]
        };
        operand.bounds.iter().map(dimension).collect()
    }

    fn waits_and_items(&self) -> String {
        let (directive, handle, mut code) = (self.directive(), self.handle(), String::new());
        let all = (directive.kind == Kind::Wait).then_some((None, &[][..]));
        if let Some((device, queues)) = directive.wait.as_ref().map(|it| (it.device.as_ref(), &it.queues[..])).or(all) {
            for queue in queues.iter().map(Some).chain(queues.is_empty().then_some(None)) {
                let (is_for_all, device) = (u8::from(queue.is_none()), long(device, ANY_DEVICE));
                _ = write!(code, "fortlift_c_wait({handle}, {}, {is_for_all}, {device}); ", long(queue, 0));
            }
        }
        for data in &directive.data {
            let (Some(action), item) = (data.action.at_run_time(), &data.item) else { continue };
            let start = format!("{handle}, {}, {}, {}", action as i64, directive.flags_of(data), literal(&item.name));
            let (base, is_pointer) = (&item.code, is_pointer(&item.code, self.options.language));
            let address = format!("__builtin_addressof({base})");
            if item.bounds.is_empty() {
                _ = write!(code, "fortlift_c_variable({start}, {address}, sizeof({base}), {is_pointer}); ");
                continue;
            }
            let has_address = base != "this" && !item.name.ends_with(')');
            let pointer =
                if has_address { format!("{is_pointer} ? ({ADDRESS}){address} : ({ADDRESS})0") } else { "0".into() };
            let (bounds, rank) = (self.dimensions(item).concat().join(", "), item.rank());
            _ = write!(code, "{{ long __fortlift_bounds[] = {{ {bounds} }}; ");
            _ = write!(
                code,
                "fortlift_c_subarray({start}, {pointer}, &({base})[0], {}, {rank}, __fortlift_bounds); }} ",
                long(None, UNKNOWN_LENGTH)
            );
        }
        code
    }

    fn variable_marker(&self, operand: &Operand) -> String {
        let (key, mut place, mut extent) = (operand.key, format!("({})", operand.code), "0, 0".to_owned());
        if let Some([lower, length, element, _]) = self.dimensions(operand).first() {
            place += "[0]";
            extent = format!("{lower} * {element}, {length} * {element}");
        }
        let witness = format!("__fortlift_type_{key}");
        let call = format!("{}({key}, __builtin_addressof({place}), &{witness}, {extent})", marker::VARIABLE);
        format!("__typeof__({place}) *{witness}; {call}; ")
    }

    /// It follows the operand's [`Self::variable_marker`], which declares a pointer to its type.
    fn spell_object_marker(operand: &Operand, is_copied: bool) -> String {
        let (key, ty) = (operand.key, format!("__fortlift_element_{}", operand.key));
        let (arguments, action) = if is_copied { (format!("{ty}, {ty} &"), 2) } else { (ty.clone(), 1) };
        let is_needed = format!("(__is_constructible({arguments}) && !__is_trivially_constructible({arguments}))");
        let spell_function = |condition: &str, action: i32| {
            format!("{condition} ? &{}<{ty}, {condition} ? {action} : 0>::run : 0", marker::OBJECT_FUNCTIONS)
        };
        let constructor = spell_function(&is_needed, action);
        let destructor = spell_function(&format!("({is_needed} && !__is_trivially_destructible({ty}))"), 3);
        format!(
            "typedef __remove_cv(__remove_all_extents(__typeof__(*__fortlift_type_{key}))) {ty}; \
            {}({key}, {constructor}, {destructor}, sizeof({ty})); ",
            marker::OBJECT
        )
    }

    fn markers(&self) -> String {
        let directive = self.directive();
        let bare = |item: &Operand| {
            let whole = super::clauses::Bounds { lower: "0".into(), length: Some("0".into()) };
            Operand { bounds: item.bounds.iter().take(1).map(|_| whole.clone()).collect(), ..item.clone() }
        };
        let mut code: String = directive.data.iter().map(|data| self.variable_marker(&bare(&data.item))).collect();
        let reduced = directive.reductions.iter().map(|(_, variable)| variable);
        code.extend(
            directive.private.iter().chain(&directive.firstprivate).chain(reduced).map(|it| self.variable_marker(it)),
        );
        if self.options.language == Language::Cxx {
            code.extend(directive.private.iter().map(|it| Self::spell_object_marker(it, false)));
            code.extend(directive.firstprivate.iter().map(|it| Self::spell_object_marker(it, true)));
        }
        let sizes = directive.num_gangs.iter().chain(&directive.num_workers).chain(&directive.vector_length);
        for value in sizes.chain(directive.spread.iter().flat_map(|spread| &spread.size)).chain(&self.written.depth) {
            _ = write!(code, "{}({}, {}); ", marker::VALUE, value.key, long(Some(value), 0));
        }
        code
    }

    /// What goes before the construct's statement, and what after.
    pub fn compute(&self) -> [String; 2] {
        let (id, handle) = (self.id, self.handle());
        let launch =
            format!("{}{}({id}, {handle}); fortlift_c_close(&{handle});", self.waits_and_items(), marker::LAUNCH);
        let before = format!(
            "{{ {}{}if ({handle}) {{ {launch} }} else {{ {}({id}); ",
            self.open(false),
            self.markers(),
            marker::START
        );
        [before, format!(" {}({id}); }} }}", marker::END)]
    }

    pub fn looping(&self) -> [String; 2] {
        let (id, markers) = (self.id, self.markers());
        let start = if markers.is_empty() { String::new() } else { format!("{}({id}); ", marker::CLAUSES) };
        [format!("{{ {start}{markers}{}({id}); ", marker::LOOP), " }".into()]
    }

    pub fn atomic(&self) -> [String; 2] {
        [format!("{{ {}({}); ", marker::START, self.id), format!(" {}({}); }}", marker::END, self.id)]
    }

    /// It lasts until the block that holds it is left, by whatever way.
    pub fn data(&self) -> String {
        let (handle, items) = (self.handle(), self.waits_and_items());
        let is_structured = matches!(self.directive().kind, Kind::Data | Kind::Declare);
        let markers = if is_structured { self.markers() } else { String::new() };
        format!("{}{markers}if ({handle}) {{ {items}fortlift_c_ready({handle}); }} ", self.open(true))
    }

    /// Also gives what stands for each variable within the construct.
    pub fn host_data(&self) -> (String, Vec<String>) {
        let (handle, mut code, mut substitutes) = (self.handle(), self.open(true), Vec::new());
        for data in &self.directive().data {
            let (Operand { key, name, code: base, .. }, flags) = (&data.item, self.directive().flags_of(data));
            let (is_pointer, address) =
                (is_pointer(base, self.options.language), format!("__builtin_addressof({base})"));
            let (value, stand_in) = (format!("__fortlift_value_{key}"), format!("__fortlift_device_{key}"));
            let host = format!("{is_pointer} ? *({ADDRESS} const *){address} : ({ADDRESS}){address}");
            _ = write!(code, "void *{value} = fortlift_c_use({handle}, {flags}, {}, {host}); ", literal(name));
            _ = write!(
                code,
                "__typeof__({base}) *{stand_in} = (__typeof__({base}) *)({is_pointer} ? (void *)&{value} : {value}); "
            );
            // This is no declarator, so clang rejects a redeclaration that the rewriter has not recognized.
            substitutes.push(format!("(*({stand_in} + 0))"));
        }
        (code, substitutes)
    }

    /// At file scope. Of a pointer's subarray, only the pointer exists yet.
    pub fn declare_globals(&self) -> String {
        let mut body = String::new();
        for data in self.directive().data.iter().filter(|data| data.action != DataAction::Present) {
            let action = match data.action {
                DataAction::Link => Action::Link,
                DataAction::CopyIn | DataAction::Copy | DataAction::DevicePointer => Action::CopyIn,
                _ => Action::Create,
            };
            let Operand { key, code, .. } = &data.item;
            _ = write!(
                body,
                "{}({key}, {}, __builtin_addressof({code}), sizeof({code})); ",
                marker::DECLARED,
                action as i64
            );
        }
        at_start(&format!("declare_{}", self.id), &body)
    }

    /// `init`, `set` or `shutdown`, for devices of these kinds.
    pub fn device(&self, kinds: &[i64]) -> String {
        let (directive, calling) = (self.directive(), format!("fortlift_c_calling({});", self.origin()));
        let (name, number) = (directive.kind.name(), long(directive.device_num.as_ref(), ANY_DEVICE));
        let mut code: String =
            kinds.iter().map(|kind| format!("{calling} fortlift_c_{name}({kind}, {number}); ")).collect();
        code.extend(
            directive
                .default_async
                .iter()
                .map(|it| format!("{calling} fortlift_c_default_queue({});", long(Some(it), 0))),
        );
        format!("{{ if ({}) {{ {code} }} }}", self.condition())
    }
}

pub fn annotation(text: &str) -> String {
    format!(" __attribute__((annotate({}))) ", literal(text))
}
