//! The host's code that launches a region's kernels.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use fortlift_abi::c::ArgumentKind;
use fortlift_backend::ir::{Block, Builder, Module, Opcode, Type, Value};
use fortlift_offload::acc::{Compute, Level};
use fortlift_offload::region::{self, Datum, Kernel, RegionKind};
use fortlift_offload::{AXES, Team, UNKNOWN_TRIPS, Work};

use super::loops::OpenLoop;
use super::ranges::RangeAnalysis;
use crate::analysis::address::Object;
use crate::analysis::types::CType;
use crate::kernel::teams::Teams;
use crate::regions::Planned;
use crate::text::{marker, site};

/// The value loaded for each object, byte offset and type.
type LoadCache = HashMap<(Object, i64, Type), Value>;

pub struct Launcher<'a> {
    pub(super) planned: &'a Planned<'a>,
    pub(super) host: &'a Module,
    /// The host's marker, before which all goes.
    pub(super) marker: Value,
    pub(super) handle: Value,
    /// Those of the kernel being made: each one's type there, and its three words here.
    arguments: Vec<(Type, [Value; 3])>,
    /// Each value that is passed as it is, by the device module's name for it.
    passed: HashMap<Value, usize>,
    pub(super) accuracy: Cell<Accuracy>,
    /// The host's loops around the marker, outermost first.
    pub(super) loops: Vec<OpenLoop>,
    /// The region changes these, but the host has their values.
    pub(super) known_indices: Vec<Datum>,
    /// By object, offset and type, while a [`RangeAnalysis`] exists.
    pub(super) cached_loads: RefCell<Option<LoadCache>>,
    /// [`Self::value`] has read the host's copy of a variable that may have another value on the device.
    pub(super) has_stale_loads: Cell<bool>,
}

/// Which of the device's values the host waits for, to work out one of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Accuracy {
    /// None, since it only sizes a launch.
    Guess,
    Scalars,
    /// Those of members too.
    Exact,
}

impl<'a> Launcher<'a> {
    pub fn new(planned: &'a Planned<'a>) -> Launcher<'a> {
        let own = planned.directive.and_then(|id| planned.variables.marker(marker::LAUNCH, id));
        let marker = planned.unit.twins.of(own.expect("a construct is found by its launch"));
        Launcher {
            planned,
            host: planned.unit.twins.host,
            marker,
            handle: marker.operand(1),
            arguments: Vec::new(),
            passed: HashMap::new(),
            accuracy: Cell::new(Accuracy::Scalars),
            loops: Vec::new(),
            known_indices: Vec::new(),
            cached_loads: RefCell::default(),
            has_stale_loads: Cell::new(false),
        }
    }

    pub fn builder(&self) -> Builder<'a> {
        self.host.before(self.marker)
    }

    /// Gives the block of what has been written since the last call.
    pub(super) fn end_block(&self) -> Block {
        self.host.split_before(self.marker)
    }

    pub fn long(&self, value: i64) -> Value {
        self.host.int(64).signed(value)
    }

    pub(super) fn call(&self, name: &str, arguments: &[Value]) {
        self.builder().call_named(name, self.host.void(), arguments);
    }

    pub(super) fn local(&self, ty: Type) -> Value {
        self.host.at_entry(self.marker.block().function()).alloca(ty)
    }

    pub(super) fn array_of(&self, words: &[Value]) -> Value {
        let (array, builder) = (self.local(self.host.int(64).array(words.len().max(1) as u64)), self.builder());
        (0..).zip(words).for_each(|(at, word)| builder.store(*word, builder.offset(array, 8 * at)));
        array
    }

    pub fn parameter_types(&self) -> Vec<Type> {
        self.arguments.iter().map(|(ty, _)| *ty).collect()
    }

    /// Gives the parameter's position.
    pub fn add(&mut self, ty: Type, kind: ArgumentKind, word: Value, bytes: Value) -> usize {
        let (builder, long) = (self.builder(), self.host.int(64));
        let word = match word.ty() {
            own if own.is_pointer() => builder.cast(Opcode::LLVMPtrToInt, word, long),
            own => builder.resize(
                builder.cast(
                    Opcode::LLVMBitCast,
                    word,
                    self.host.int(own.bits().unwrap_or(8 * self.host.size_of(own) as u32)),
                ),
                long,
                false,
            ),
        };
        self.arguments.push((ty, [self.long(kind as i64), word, bytes]));
        self.arguments.len() - 1
    }

    pub fn pass(&mut self, value: Value) -> usize {
        self.add(value.ty(), ArgumentKind::Value, value, self.long(self.host.size_of(value.ty()) as i64))
    }

    /// For a value from before the region, such as an array's length.
    pub fn pass_outer(&mut self, value: Value) -> usize {
        let known = self.passed.get(&value).copied();
        let position = known.unwrap_or_else(|| {
            let own = self.planned.unit.twins.of(value);
            self.pass(if own.ty().is_pointer() { self.translate(own) } else { own })
        });
        *self.passed.entry(value).or_insert(position)
    }

    pub fn translate(&self, pointer: Value) -> Value {
        self.builder().call_named("fortlift_c_translate", pointer.ty(), &[self.handle, pointer])
    }

    /// The pieces of a variable, each with its offset. A pointer has its device value.
    pub fn pieces_of(&self, datum: Datum, bytes: u64) -> Vec<(u64, Value)> {
        let (summary, builder) = (&self.planned.summary, self.builder());
        let entry = &summary.entries[datum];
        let address = self.pointer_to(&entry.object, entry.start());
        if entry.is_pointer {
            let mut loops = self.planned.shape.loops.iter().filter_map(|looped| looped.counted.as_ref());
            let is_own = |bound: Value| summary.uses.iter().any(|it| it.user == bound && it.datum == datum);
            let routine = if loops.any(|it| it.ascends != Some(false) && is_own(it.bound)) {
                "fortlift_c_translate_end"
            } else {
                "fortlift_c_translate_named"
            };
            let arguments =
                [self.handle, builder.load(address.ty(), address), self.host.text_constant(entry.name.as_bytes())];
            return vec![(0, builder.call_named(routine, address.ty(), &arguments))];
        }
        let (address, size) = (self.current(datum, address, bytes), 1 << bytes.trailing_zeros().min(3));
        let pointers = entry.ty.filter(|_| size == 8).map(CType::get_pointer_offsets).unwrap_or_default();
        let piece = |offset| {
            let is_pointer = pointers.contains(&offset);
            let piece = builder.load(
                if is_pointer { address.ty() } else { self.host.int(8 * size as u32) },
                builder.offset(address, offset),
            );
            piece.set_alignment(1);
            (offset, if is_pointer { self.translate(piece) } else { piece })
        };
        (0..bytes).step_by(size).map(piece).collect()
    }

    /// The address of `bytes` bytes at `start` within `datum`, or of a copy in which pointers have their device values.
    pub fn translate_members(&self, datum: Datum, start: Value, bytes: Value) -> Value {
        let element = self.planned.summary.entries[datum].ty.map(CType::element);
        let offsets = element.map(CType::get_pointer_offsets).unwrap_or_default();
        let Some(stride) = element.and_then(CType::bytes).filter(|_| !offsets.is_empty()) else { return start };
        let offsets: Vec<_> = offsets.into_iter().map(|offset| self.long(offset as i64)).collect();
        let arguments = [
            self.handle,
            start,
            bytes,
            self.long(stride as i64),
            self.long(offsets.len() as i64),
            self.array_of(&offsets),
        ];
        self.builder().call_named("fortlift_c_translate_members", start.ty(), &arguments)
    }

    /// Whether the region uses `datum`'s device copy, if it has one.
    pub(super) fn may_be_mapped(&self, datum: Datum) -> bool {
        let region = &self.planned.summary.region;
        match region.data[datum].home {
            region::Home::Host => region.is_kernels() || !region.data[datum].scalar,
            region::Home::Named | region::Home::Visible => true,
            region::Home::Device | region::Home::Private | region::Home::FirstPrivate => false,
        }
    }

    /// Where the host can read the value that the region will see, which may be the device's.
    pub(super) fn current(&self, datum: Datum, address: Value, bytes: u64) -> Value {
        if !self.may_be_mapped(datum) {
            return address;
        }
        let fetched = self.local(self.host.int(64).array(bytes.div_ceil(8)));
        self.call("fortlift_c_fetch", &[self.handle, fetched, address, self.long(bytes as i64)]);
        fetched
    }

    /// The construct's own size at a level, or else that of one of its loops' clauses.
    fn asked(&self, kernel: &Kernel, level: Level, axis: usize) -> Value {
        let (planned, all) = (self.planned, &self.planned.unit.directives.all);
        let own = planned.directive.map(|id| &all[id].directive).and_then(|directive| match level {
            Level::Gang => directive.num_gangs.get(axis),
            Level::Worker => directive.num_workers.as_ref(),
            _ => directive.vector_length.as_ref(),
        });
        let loops =
            region::loops(kernel.block(&planned.summary.region)).filter(|it| planned.plan.nests.contains_key(&it.id));
        let clauses =
            loops.filter_map(|it| planned.shape.loops[it.id].directive).flat_map(|id| &all[id].directive.spread);
        let inner = clauses
            .filter(|it| it.level == level && usize::from(it.dimension) == axis + 1)
            .filter_map(|it| it.size.as_ref());
        let size = |marker: Value| match planned.shape.holds(marker) {
            true => self.value(marker.operand(1)),
            false => Some(planned.unit.twins.of(marker).operand(1)),
        };
        let is_wide = kernel.width == region::Width::Gangs || level != Level::Gang;
        own.into_iter()
            .chain(inner)
            .filter(|_| is_wide)
            .find_map(|it| size(planned.variables.operand(it)?))
            .unwrap_or(self.long(0))
    }

    fn trips(&self, nest: &region::Nest) -> Option<Value> {
        let mut analysis = RangeAnalysis::new(self, None);
        nest.order[..nest.depth].iter().try_fold(self.long(1), |product, id| {
            let counted = self.planned.shape.loops[*id].counted.as_ref()?;
            let outer = analysis.get_domain(counted.setup);
            let (index, builder) = (analysis.get_index_range(*id, &outer)?, self.builder());
            let step = self.long(counted.step().map_or(1, i64::abs));
            let span = builder.binary(Opcode::LLVMAdd, self.build_sub(index.high, index.low), step);
            Some(builder.binary(
                Opcode::LLVMMul,
                product,
                self.build_max(builder.binary(Opcode::LLVMSDiv, span, step), self.long(0)),
            ))
        })
    }

    /// The words of a [`fortlift_offload::Demand`].
    pub fn demand(&self, kernel: &Kernel, teams: &Teams) -> Vec<Value> {
        let (mut gang_trips, mut inner_trips) = ([[self.long(0); 3]; AXES], self.long(0));
        for (nest, inner) in teams.nests(self.planned, kernel.block(&self.planned.summary.region)) {
            let most = match nest.levels[0] {
                (Level::Gang, dimension) => &mut gang_trips[usize::from(dimension - 1)][inner as usize],
                _ => &mut inner_trips,
            };
            self.accuracy.set(Accuracy::Guess);
            let trips = self.trips(nest).unwrap_or(self.long(UNKNOWN_TRIPS));
            self.accuracy.set(Accuracy::Scalars);
            *most = self.build_max(*most, trips);
        }
        let sizes = [(Level::Gang, 0), (Level::Gang, 1), (Level::Gang, 2), (Level::Worker, 0), (Level::Vector, 0)];
        let is_serial = self.planned.summary.region.kind == RegionKind::Compute(Compute::Serial);
        let sizes = sizes.map(|(level, axis)| if is_serial { self.long(0) } else { self.asked(kernel, level, axis) });
        [&[self.long(teams.outlook.to_bits())], &sizes[..], gang_trips.as_flattened(), &[inner_trips]].concat()
    }

    /// Of the kernel whose parameters have been added, and of the one that finishes its reductions.
    pub fn launch(&mut self, kernel: &Kernel, teams: &Teams, demand: &[Value], names: (&str, Option<&str>)) {
        let block = kernel.block(&self.planned.summary.region);
        let is_spread = |looped: &&region::Loop<Value>| {
            self.planned.plan.nests.values().any(|it| it.order[..it.depth].contains(&looped.id))
        };
        let heavy = region::actions(block).any(|it| !it.calls.is_empty())
            || !region::loops(block).all(|it| is_spread(&it))
            || teams.nests(self.planned, block).any(|(_, inner)| inner != Team::Thread);
        let work = Work { reduces: names.1.is_some(), heavy, ..Work::default() };
        let demand = self.array_of(demand);
        let words: Vec<_> = self.arguments.drain(..).flat_map(|(_, words)| words).collect();
        self.passed.clear();
        let text = |text: &str| self.host.text_constant(text.as_bytes());
        let (finish, site) = (names.1.map_or(self.handle.ty().zero(), text), text(&site(&self.planned.place, "")));
        let (work, count) = (self.long(work.to_bits().into()), self.long(words.len() as i64 / 3));
        self.call(
            "fortlift_c_launch",
            &[self.handle, text(names.0), finish, site, demand, work, count, self.array_of(&words)],
        );
    }
}
