//! `declare`: static variables stay on the device, allocatables for as long as they are allocated, and anything else
//! while its procedure runs.

use fortlift_abi::acc::{Action as Clause, Construct};
use fortlift_diagnostics::Span;
use fortlift_offload::acc::{DataAction, Directive, Kind};
use fortlift_sema::*;
use fortlift_syntax::{Text, text};

use super::{Open, is_open, lines};
use crate::emit::{call_with_descriptor, terminated};
use crate::generator::Generator;
use crate::plan::{Action, Plan};
use crate::spelling::long;

/// The directive gives it device memory of its own.
fn is_created(variable: &Variable) -> bool {
    use DataAction::{Copy, CopyIn, Create, DeviceResident};
    matches!(variable.declared, Some(Copy | CopyIn | Create | DeviceResident))
        && matches!(variable.memory, None | Some(Memory::Pinned))
}

impl Generator<'_> {
    fn is_in_module(&self) -> bool {
        matches!(self.program[self.scope].kind, ScopeKind::Module(_) | ScopeKind::Submodule { .. })
    }

    /// The variable, if the present scope declares it, and it outlasts the scope on the device.
    fn static_root(&self, item: &Expr) -> Option<SymbolId> {
        let id = item.root().filter(|id| self.program[*id].scope == Some(self.scope))?;
        let variable = self.variable(Some(id))?;
        let keeps_value =
            matches!(variable.declared?, DataAction::Create | DataAction::DeviceResident | DataAction::Link);
        let is_static = match variable.role {
            Role::Common(..) => keeps_value || variable.declared == Some(DataAction::CopyIn),
            _ => self.is_in_module() || keeps_value && variable.saved && !variable.is_indirect(),
        };
        is_static.then_some(id)
    }

    /// Tells the runtime of the present scope's static variables.
    pub(crate) fn declare_statics(&mut self, plan: &mut Plan) {
        let program = self.program;
        for (head, directive) in &program[self.scope].declares {
            for id in directive.data.iter().filter_map(|data| self.static_root(&data.item)).collect::<Vec<_>>() {
                let Some(variable) =
                    self.variable(Some(id)).filter(|it| matches!(it.memory, None | Some(Memory::Pinned)))
                else {
                    continue;
                };
                let whole = Expr::new(ExprKind::Var(id), variable.ty, variable.shape.rank(), Span::NONE);
                let is_global = self.is_in_module() || matches!(variable.role, Role::Common(..));
                let link_name = if is_global { program.link_name(id) } else { String::new() };
                if variable.is_indirect() {
                    if let Some(object) = self.indirect(&whole, self.name_of(id).into()) {
                        let rest = ("character(len=1), intent(in) :: fl$more(*)", terminated(&link_name));
                        plan.statement(call_with_descriptor("fortlift_declare_descriptor", &object, "in", rest, None));
                    }
                    continue;
                }
                let has_value = variable.initial.is_some() || variable.in_data;
                let clause = match self.first_contents(variable) {
                    _ if !is_created(variable) => Clause::Link,
                    _ if has_value => Clause::CopyIn,
                    clause => clause,
                };
                let (view, link_name) = (self.view(plan, &whole), Text::quoted(link_name.as_bytes()));
                let arguments = [long(clause as i64), text![&view], link_name, self.site(*head), self.function_name()];
                plan.statement(self.region_call("declare_static", arguments));
            }
        }
    }

    fn first_contents(&self, variable: &Variable) -> Clause {
        let is_copied = matches!(variable.declared, Some(DataAction::Copy | DataAction::CopyIn));
        if is_copied || self.is_default_initialised(variable.ty) { Clause::CopyIn } else { Clause::Create }
    }

    /// Generates the statements of a procedure or a `block`, which ends at `end`, within the region of its `declare`
    /// directives. Gives the declaration that this needs.
    pub(crate) fn declared_statements(&mut self, entry: &mut Plan, body: &[Stmt], end: Span) -> Option<Text> {
        let (program, mut directive) = (self.program, Directive::new(Kind::Data));
        let scope = &program[self.scope];
        let has_region = |item: &Expr| {
            let own = self.variable(item.root().filter(|id| program[*id].scope == Some(self.scope)));
            self.static_root(item).is_none() && !own.is_some_and(|it| it.is_indirect() && it.role != Role::Dummy)
        };
        let items = scope.declares.iter().flat_map(|(_, directive)| &directive.data);
        directive.data.extend(items.filter(|data| has_region(&data.item)).cloned());
        // A routine's own data is wherever the routine runs.
        let head = scope
            .declares
            .first()
            .filter(|_| !directive.data.is_empty() && program.runs_on(self.scope) == RunsOn::Host);
        let region = head.map(|(head, _)| (self.fresh_name(), *head));
        let closing = region.as_ref().map(|(region, head)| self.open_data(entry, region, &directive, *head));
        let closing = lines(closing.into_iter().chain(self.end_locals(body)));
        let labels = (scope.kind == ScopeKind::Block).then(|| labels_in(body));
        self.acc.open.push(Open { span: scope.span, labels, closing: closing.clone() });
        self.statements(body);
        self.acc.open.pop();
        self.rewriter.insert_before(end, closing);
        region.map(|(region, _)| text![self.region_type(), " :: ", region])
    }

    /// Maps the declared allocatables that a statement may have allocated. The runtime sees them freed.
    pub(crate) fn map_allocations(&mut self, stmt: &Stmt) {
        let objects: Vec<&Expr> = match &stmt.kind {
            StmtKind::Allocate(allocate) => allocate.objects.iter().map(|it| &it.object).collect(),
            StmtKind::Assign(target, _) if self.variable(target.root()).is_some_and(|it| it.allocatable) => {
                vec![target]
            }
            StmtKind::IntrinsicCall(Intrinsic::MoveAlloc, args) => args.iter().skip(1).flatten().collect(),
            StmtKind::Call(call) => {
                let dummies = self.program[call.procedure].procedure().map_or(&[][..], |it| &it.dummies);
                let allocates = |dummy: &SymbolId| self.variable(Some(*dummy)).is_some_and(|it| it.allocatable);
                call.args.iter().zip(dummies).filter(|(_, dummy)| allocates(dummy)).flat_map(|(arg, _)| arg).collect()
            }
            _ => return,
        };
        for object in objects.into_iter().filter(|object| matches!(object.kind, ExprKind::Var(_))) {
            let Some(variable) = self.variable(object.root()).filter(|it| is_created(it) && it.is_indirect()) else {
                continue;
            };
            let mut plan = Plan::default();
            let region = self.new_region(&mut plan);
            self.open_region(&mut plan, &region, Construct::EnterData, &Directive::new(Kind::EnterData), stmt.head);
            let (view, clause) = (self.view(&mut plan, object), long(self.first_contents(variable) as i64));
            let calls = [
                self.region_call("region_tie", [text![&region], clause, text![&view]]),
                self.region_call("region_close", [text![&region]]),
            ];
            plan.push(Action::If(is_open(&region), calls.map(Action::Statement).into()));
            let text = self.emit(plan);
            self.rewriter.insert_after(stmt.head, text);
        }
    }
}
