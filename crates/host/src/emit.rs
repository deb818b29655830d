//! The Fortran text of a plan. The routines that it calls are declared in `modules/fortlift_runtime.f90`.

use fortlift_abi::host::Parameter;
use fortlift_sema::Passing;
use fortlift_syntax::{Text, text};

use crate::generator::Generator;
use crate::plan::{Action, Indirect, Plan};
use crate::spelling::{deferred, long};

impl Generator<'_> {
    /// A whole `block` construct, or just the statements if nothing is declared.
    pub(crate) fn emit(&mut self, mut plan: Plan) -> Text {
        plan.actions.append(&mut plan.afterwards);
        if plan.declarations.is_empty() {
            return self.emit_actions(plan.actions).into();
        }
        text![self.emit_opening(plan), "\nend block"]
    }

    /// A `block` construct without its end, for a plan that has nothing to do afterwards.
    pub(crate) fn emit_opening(&mut self, plan: Plan) -> Text {
        let mut lines = vec![text!["block"]];
        lines.extend(plan.declarations);
        lines.extend(self.emit_actions(plan.actions));
        lines.into()
    }

    fn emit_actions(&mut self, actions: Vec<Action>) -> Vec<Text> {
        self.expansions += 1;
        actions.into_iter().map(|action| self.emit_action(action)).collect()
    }

    fn emit_action(&mut self, action: Action) -> Text {
        let (routine, arguments): (&str, Vec<Text>) = match action {
            Action::Statement(text) => return text,
            Action::Block(plan) => return self.emit(*plan),
            Action::If(condition, then) => {
                let opening = text!["if (", condition, ") then"];
                return Text::lines([opening].into_iter().chain(self.emit_actions(then)).chain([text!["end if"]]));
            }
            Action::Adopt { object, view } => {
                let rest = ("type(fl$view), intent(in) :: fl$more", text![&view]);
                self.runtime("view");
                return call_with_descriptor("fortlift_adopt", &object, "inout", rest, Some("fl$view"));
            }
            Action::Point { pointer, view } => {
                let rest = ("type(fl$view), intent(in) :: fl$more", text![&view]);
                return call_with_descriptor("fortlift_point", &pointer, "inout", rest, Some("fl$view"));
            }
            Action::Translate(object) => {
                let rest = ("integer(8), intent(in) :: fl$more", long(0));
                self.needs_runtime = true;
                return call_with_descriptor("fortlift_translate", &object, "inout", rest, None);
            }
            Action::RegisterDescriptor { object, link_name } => {
                let rest = ("character(len=1), intent(in) :: fl$more(*)", terminated(&link_name));
                self.needs_runtime = true;
                return call_with_descriptor("fortlift_register_descriptor", &object, "in", rest, None);
            }
            Action::View { view, data, space, has_span, name } => {
                ("describe", vec![text![&view], name, data, long(space as i64), long(has_span.into())])
            }
            Action::NoView { view, name } => ("describe_nothing", vec![text![&view], name]),
            Action::Borrow(view) => ("borrow", vec![text![&view]]),
            Action::Expose(view) => ("expose", vec![text![&view]]),
            Action::Narrow { view, offset, bytes } => ("narrow", vec![text![&view], offset, bytes]),
            Action::Copy { to, from, site } => ("copy", vec![text![&to], text![&from], self.site(site)]),
            Action::Reserve { view, seed, space, replicates, outcome, site } => {
                let fixed = [text![&view], text![&seed], long(space as i64), long(replicates.into()), self.site(site)];
                let optional = outcome.into_iter().map(|(keyword, variable)| text![keyword, "=", variable]);
                ("reserve", fixed.into_iter().chain(optional).collect())
            }
            Action::Relocate { view, space, site } => {
                ("relocate", vec![text![&view], long(space as i64), self.site(site)])
            }
            Action::Pack { packed, view, rank, site } => {
                ("pack", vec![text![&packed], text![&view], long(rank.into()), self.site(site)])
            }
            Action::Unpack { packed, view, copies_back, site } => {
                ("unpack", vec![text![&packed], text![&view], long(copies_back.into()), self.site(site)])
            }
            Action::Shadow { shadow, view, components, site } => {
                ("shadow", vec![text![&shadow], text![&view], table(&components), self.site(site)])
            }
            Action::ReleaseShadow { shadow, components } => {
                ("release_shadow", vec![text![&shadow], table(&components)])
            }
            Action::RelocateComponents { view, components, site } => {
                ("relocate_components", vec![text![&view], table(&components), self.site(site)])
            }
            Action::BeginBlindCopy(site) => ("begin_blind_copy", vec![self.site(site)]),
            Action::EndBlindCopy => ("end_blind_copy", Vec::new()),
            Action::SetStream { view, stream } => ("set_stream", vec![text![&view], stream]),
            Action::Configure { grid, block, shared_bytes, stream, site } => {
                let optional = [("shared_bytes=", shared_bytes), ("stream=", stream)];
                let optional = optional.into_iter().filter_map(|(keyword, value)| Some(text![keyword, value?]));
                ("configure", [self.site(site), grid, block].into_iter().chain(optional).collect())
            }
            Action::Pass { view, passing } => {
                let (parameter, size) = match passing {
                    Passing::Value(bytes) => (Parameter::Value, bytes as i64),
                    Passing::OptionalValue(bytes) => (Parameter::OptionalValue, bytes as i64),
                    Passing::Address => (Parameter::Address, 0),
                    Passing::Array(rank) => (Parameter::Array, rank.into()),
                };
                ("pass", vec![text![&view], long(parameter as i64), long(size)])
            }
            Action::RequireManaged { view, is_assumed_size, site } => {
                ("require_managed", vec![text![&view], long(is_assumed_size.into()), self.site(site)])
            }
            Action::Launch(link_name) => ("launch", vec![Text::quoted(link_name.as_bytes())]),
            Action::RegisterStatic { data, link_name, kind, is_initialised, site } => {
                let name = Text::quoted(link_name.as_bytes());
                ("register_static", vec![name, data, long(kind as i64), long(is_initialised.into()), self.site(site)])
            }
            Action::RegisterType { view, components } => {
                ("register_type", vec![text![&view], table(&components), long(components.len() as i64)])
            }
            Action::RegisterKernel { stub, link_name } => {
                ("register_kernel", vec![Text::quoted(link_name.as_bytes()), stub.into()])
            }
        };
        text!["call ", self.runtime(routine), "(", Text::join(arguments, ", "), ")"]
    }
}

/// Only a dummy of the object's own type and rank receives its descriptor rather than a copy.
pub(crate) fn call_with_descriptor(
    routine: &str,
    object: &Indirect,
    intent: &str,
    (declaration, argument): (&str, Text),
    import: Option<&str>,
) -> Text {
    let attribute = if object.is_pointer { "pointer" } else { "allocatable, target" };
    let imports = object.ty.derived.as_deref().into_iter().chain(import).map(|name| text!["import :: ", name]);
    let mut lines = vec![text!["block\ninterface\npure subroutine ", routine, "(fl$object, fl$more)"]];
    lines.extend(imports);
    lines.extend([
        format!("{}, {attribute}, intent({intent}) :: fl$object{}", object.ty.text, deferred(object.rank)).into(),
        declaration.into(),
        "end subroutine\nend interface".into(),
        text!["call ", routine, "(", &object.object, ", ", argument, ")"],
        "end block".into(),
    ]);
    lines.into()
}

/// A name that ends in a blank, since its hidden length has no fixed place after an object that may have one too.
pub(crate) fn terminated(name: &str) -> Text {
    Text::quoted(format!("{name} ").as_bytes())
}

pub(crate) fn table(words: &[i64]) -> Text {
    text!["[", Text::join(words.iter().map(|word| long(*word)), ", "), "]"]
}
