//! Makes a team's threads act as one: the first does what must happen once, and barriers keep the order.

use std::collections::{HashMap, HashSet};

use fortlift_backend::ir::{Opcode, Value};
use fortlift_offload::Team;
use fortlift_offload::acc::Level;

use super::Writer;
use super::emit::At;

/// What an instruction does to memory that the whole team sees.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    /// Every thread reads.
    Read,
    /// The first of the team's parts of this size acts for them all.
    Led(Team),
    /// Any thread may read or write.
    Parted,
}

impl Event {
    fn may_follow(self, earlier: Event) -> bool {
        self == earlier && matches!(self, Event::Read | Event::Led(Team::Thread))
    }
}

impl Writer<'_, '_> {
    fn is_replicated(&self, pointer: Value) -> bool {
        let base = pointer.base();
        base.is_constant_variable()
            || base.is(Opcode::LLVMAlloca) && !self.owns.iter().any(|own| own.address == base && own.is_shared)
    }

    fn event(&self, instruction: Value, team: Team) -> Option<Event> {
        let unit = self.planned.unit;
        match instruction.opcode()? {
            _ if self.partings.contains(&instruction) => Some(Event::Parted),
            Opcode::LLVMCall if instruction.next().is_some_and(|it| it.is(Opcode::LLVMUnreachable)) => None,
            Opcode::LLVMCall => {
                let (level, effect) =
                    (instruction.callee().map_or(Level::Seq, |callee| unit.level_of(callee)), unit.effect(instruction));
                let is_common = |pointer: Value| pointer.ty().is_pointer() && !self.is_replicated(pointer);
                match Team::of_routine(level) {
                    Team::Row if team == Team::Block => Some(Event::Led(Team::Row)),
                    Team::Row | Team::Block => Some(Event::Parted),
                    _ if effect.writes_other() || effect.written_arguments(instruction).any(is_common) => {
                        Some(Event::Led(Team::Thread))
                    }
                    _ => (effect.reads_other() || instruction.arguments().into_iter().any(is_common))
                        .then_some(Event::Read),
                }
            }
            _ if self.is_replicated(instruction.operand(instruction.address_operand()?)) => None,
            Opcode::LLVMLoad if !instruction.is_atomic() => Some(Event::Read),
            _ => Some(Event::Led(Team::Thread)),
        }
    }

    /// Some event of the same team that may come just before it is one that it must wait for.
    fn must_wait(&self, instruction: Value, events: &HashMap<Value, (Event, Team)>) -> bool {
        let (event, team) = events[&instruction];
        let (mut pending, mut seen) = (vec![(instruction.block(), instruction.previous())], HashSet::new());
        while let Some((block, last)) = pending.pop() {
            let mut earlier = std::iter::successors(last, |it| it.previous()).filter_map(|it| events.get(&it));
            match earlier.find(|(_, own)| *own >= team) {
                // A larger team has waited since.
                Some((other, own)) if *own == team && !event.may_follow(*other) => return true,
                Some(_) => {}
                None => pending.extend(
                    block
                        .predecessors()
                        .into_iter()
                        .filter(|it| seen.insert(*it))
                        .map(|it| (it, Some(it.terminator()))),
                ),
            }
        }
        false
    }

    pub(super) fn guard(&mut self) {
        let (module, mut events, mut results) = (self.module, HashMap::new(), HashMap::new());
        let mut in_order = Vec::new();
        for block in self.function.blocks() {
            let team = self.runners.get(&block).copied().unwrap_or(Team::Thread);
            for instruction in block.instructions().into_iter().filter(|_| team != Team::Thread) {
                let Some(event) = self.event(instruction, team) else { continue };
                events.insert(instruction, (event, team));
                in_order.push(instruction);
                if matches!(event, Event::Led(_)) && instruction.is_used() {
                    let slot = self.shared_own(team, module.size_of(instruction.ty()));
                    let load = module.after(instruction).load(instruction.ty(), slot);
                    instruction.replace_uses(load);
                    results.insert(instruction, slot);
                    events.insert(load, (Event::Read, team));
                    in_order.push(load);
                }
            }
        }
        let waiting: Vec<_> = in_order.iter().copied().filter(|it| self.must_wait(*it, &events)).collect();
        for instruction in waiting {
            At { module, builder: module.before(instruction) }.barrier(events[&instruction].1);
        }
        for instruction in in_order {
            let ((Event::Led(part), team), Some(next)) = (events[&instruction], instruction.next()) else { continue };
            results.get(&instruction).into_iter().for_each(|slot| module.before(next).store(instruction, *slot));
            let (before, acting) = (module.split_before(instruction), module.split_before(next));
            before.terminator().erase();
            let at = At { module, builder: module.at_end(before) };
            at.builder.branch(at.is_first(team, part), acting, next.block());
        }
    }
}
