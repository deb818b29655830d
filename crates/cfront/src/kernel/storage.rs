//! Where each private copy lives: with each thread, in shared memory, or in scratch memory.

use fortlift_abi::SHARED_ADDRESS_SPACE;
use fortlift_abi::builtin::Builtin;
use fortlift_abi::c::ArgumentKind;
use fortlift_backend::ir::{Opcode, Value};
use fortlift_offload::{MOST_ROWS, Scratch, Team};

use super::Writer;
use super::emit::At;
use crate::{Refusable, unsupported};

const ALIGNMENT: u64 = 16;
/// What each thread of a team keeps for itself.
const MOST_REPLICATED_BYTES: u64 = 16;
const MOST_STACK_BYTES: u64 = 4 << 10;
const MOST_SHARED_BYTES: u64 = 16 << 10;

/// A number of bytes, as each side knows it.
#[derive(Clone, Copy)]
pub struct Size {
    pub host: Value,
    pub device: Value,
}

/// A variable of which each `team` has a copy.
pub struct Own {
    /// An `alloca`, until its place is chosen.
    pub address: Value,
    team: Team,
    bytes: Size,
    /// The team's threads all use one copy.
    pub is_shared: bool,
}

impl Writer<'_, '_> {
    pub(super) fn own(&mut self, team: Team, bytes: Size) -> Value {
        let fixed = bytes.device.as_integer().unwrap_or(ALIGNMENT);
        let address = self.module.at_entry(self.function).alloca(self.module.int(8).array(fixed));
        address.set_alignment(fixed.next_power_of_two().min(ALIGNMENT));
        self.owns.push(Own { address, team, bytes, is_shared: false });
        address
    }

    pub(super) fn shared_own(&mut self, team: Team, bytes: u64) -> Value {
        let address = self.own(team, self.fixed(bytes));
        self.owns.last_mut().into_iter().for_each(|own| own.is_shared = true);
        address
    }

    pub(super) fn is_threads_own(&self, storage: Value) -> bool {
        storage.is(Opcode::LLVMAlloca) && self.owns.iter().all(|own| own.address != storage || own.team == Team::Thread)
    }

    /// For one of clang's. One that is only loaded and stored never passes a value between threads.
    pub(super) fn temporary(&mut self, original: Value) -> Value {
        let users = || original.users().into_iter().filter(|it| it.block().function() == self.function);
        let is_plain = users().all(|it| it.address_operand().is_some_and(|at| it.operand(at) == original));
        let team = users().filter(|_| !is_plain).filter_map(|it| self.runners.get(&it.block()).copied()).max();
        let bytes = self.module.size_of(original.allocated_type()) * original.operand(0).as_integer().unwrap_or(1);
        let own = self.own(team.unwrap_or(Team::Thread), self.fixed(bytes));
        own.set_alignment(own.alignment().max(original.alignment()));
        own
    }

    /// Each thread has its own `byval` parameter, and only one of them would change it.
    pub(super) fn copy_structure_parameters(&mut self) {
        let (entries, team) = (&self.planned.summary.entries, self.teams.outer);
        for (position, parameter) in self.function.parameters().into_iter().enumerate().filter(|_| team != Team::Thread)
        {
            let datum = entries.iter().position(|it| it.object.root == parameter && it.object.hops.is_empty());
            let Some((datum, ty)) = datum.zip(self.function.copied_type(position)) else { continue };
            let extent = super::bindings::Extent { offset: self.fixed(0), bytes: self.fixed(self.module.size_of(ty)) };
            _ = self.on_edge(self.prologue.block(), team, |this, emit| {
                let own = this.bind_copy(crate::analysis::shape::Scope::Region, datum, team, extent);
                emit.builder().copy_bytes(own, parameter, extent.bytes.device);
                Ok(())
            });
        }
    }

    /// Before the blocks of the user's code are rearranged.
    pub(super) fn adopt_variable_arrays(&mut self) -> Refusable<()> {
        let arrays = self
            .function
            .instructions()
            .into_iter()
            .filter(|it| it.is(Opcode::LLVMAlloca) && !it.operand(0).is_constant());
        let mut stays = false;
        for array in arrays.collect::<Vec<_>>() {
            let team = self.runners[&array.block()];
            let each = self.long(self.module.size_of(array.allocated_type()) as i64);
            let host = self.launcher.as_ref().and_then(|launcher| {
                let (count, builder) = (launcher.value(array.operand(0))?, launcher.builder());
                Some(builder.binary(Opcode::LLVMMul, builder.resize(count, each.ty(), false), each))
            });
            match host {
                Some(host) => {
                    let bytes = Size { host, device: self.receive(host) };
                    let own = self.own(team, bytes);
                    self.arrays.push((array, own));
                }
                None if team == Team::Thread => stays = true,
                None => {
                    let what = "an array of this length, shared by the threads of a gang,";
                    return Err(unsupported(
                        self.planned.unit.place(array),
                        what,
                        "give it a length that is known before the region starts",
                    ));
                }
            }
        }
        self.keeps_stack = stays;
        Ok(())
    }

    /// Once their uses have been seen to.
    pub(super) fn drop_variable_arrays(&mut self) {
        self.arrays.drain(..).for_each(|(array, own)| array.replace(own));
        for call in self.function.instructions().into_iter().filter(|_| !self.keeps_stack) {
            if call.calls_one_of("llvm.stacksave") {
                call.replace(call.ty().zero());
            } else if call.calls_one_of("llvm.stackrestore") {
                call.erase();
            }
        }
    }

    /// Every thread of the team would do the same to its own copy.
    fn can_replicate(&self, pointer: Value, team: Team) -> bool {
        pointer.users().into_iter().all(|user| match user.opcode() {
            Some(Opcode::LLVMLoad) => true,
            Some(Opcode::LLVMGetElementPtr) => self.can_replicate(user, team),
            Some(Opcode::LLVMStore) => {
                user.operand(0) != pointer && self.runners.get(&user.block()).is_none_or(|own| *own >= team)
            }
            Some(Opcode::LLVMCall) => {
                let effect = self.planned.unit.effect(user);
                let is_only_loaded = user.users().iter().all(|it| it.is(Opcode::LLVMLoad));
                user.arguments().into_iter().enumerate().filter(|(_, it)| *it == pointer).all(|(at, _)| {
                    !effect.writes_argument(at)
                        && !effect.stores_argument(at)
                        && (!effect.returns_argument(at) || is_only_loaded)
                })
            }
            _ => false,
        })
    }

    pub(super) fn decide_sharing(&mut self) {
        for at in 0..self.owns.len() {
            let Own { address, team, bytes, .. } = self.owns[at];
            let is_small = bytes.device.as_integer().is_some_and(|bytes| bytes <= MOST_REPLICATED_BYTES);
            self.owns[at].is_shared = team != Team::Thread && !(is_small && self.can_replicate(address, team));
        }
    }

    /// The start of this team's share of a buffer, whose position among the parameters is also given.
    pub(super) fn scratch(&mut self, team: Team, bytes: Size) -> Option<(Value, usize)> {
        let (launcher, pointer) = (self.launcher.as_mut()?, self.module.pointer(0));
        let kind = launcher.long(Scratch::for_each(team, 0).to_words()[0] as i64);
        let room = rounded(&At { module: self.module, builder: launcher.builder() }, bytes.host);
        let position = launcher.add(pointer, ArgumentKind::Scratch, kind, room);
        let (buffer, at) = (self.parameter(pointer, position), self.at_start());
        let (part, parts) = at.position(Team::Block, team);
        let index = at.plus(at.times(at.linear(Builtin::BlockIndex, Builtin::GridSize).0, parts), part);
        Some((at.builder.displace(buffer, at.times(index, rounded(&at, bytes.device))), position))
    }

    pub(super) fn place_variables(&mut self) -> Refusable<()> {
        let (mut room, mut owns) = (MOST_SHARED_BYTES, std::mem::take(&mut self.owns));
        owns.sort_by_key(|own| own.bytes.device.as_integer().unwrap_or(u64::MAX));
        for Own { address, team, bytes, is_shared } in owns {
            let fixed = bytes.device.as_integer().map(|bytes| bytes.next_multiple_of(address.alignment()));
            let rows = if team == Team::Row { MOST_ROWS } else { 1 };
            let place = match fixed {
                _ if !address.is_used() => address.ty().zero(),
                Some(fixed) if !is_shared && (fixed <= MOST_STACK_BYTES || self.launcher.is_none()) => continue,
                Some(fixed) if is_shared && fixed * rows <= room => {
                    room -= fixed * rows;
                    let ty = self.module.int(8).array(fixed * rows);
                    let variable = self.module.add_variable("shared", ty, SHARED_ADDRESS_SPACE.into());
                    variable.set_alignment(address.alignment());
                    let at = self.at_start();
                    let offset = at.times(at.position(Team::Block, team).0, at.long(fixed as i64));
                    at.builder.displace(variable.cast_to(address.ty()), offset)
                }
                _ => self
                    .scratch(if is_shared { team } else { Team::Thread }, bytes)
                    .map(|(start, _)| start)
                    .ok_or_else(|| {
                        let what = format!("a routine whose threads share over {MOST_SHARED_BYTES} bytes of variables");
                        unsupported(
                            self.planned.place.clone(),
                            what,
                            "make its arrays smaller, or pass them as arguments",
                        )
                    })?,
            };
            if address.is_used() {
                let owner = if is_shared { team } else { Team::Thread };
                self.planned.unit.mark_private(&self.at_start().builder, owner, place, bytes.device);
            }
            address.replace(place);
        }
        Ok(())
    }
}

pub fn rounded(at: &At, bytes: Value) -> Value {
    at.builder.binary(Opcode::LLVMAnd, at.plus(bytes, at.long(7)), at.long(-8))
}
