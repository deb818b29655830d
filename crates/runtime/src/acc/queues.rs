//! Async queues. Each is a stream of its device, which all threads share.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use fortlift_abi::acc::queue;

use super::trace::Work;
use crate::context::{self, Context};
use crate::{Error, Result, Site, Stream, codes, fatal, lock, require, settings};

const NO_TIMING: u32 = 2;

#[derive(Clone, Copy)]
struct Queue {
    stream: Stream,
    is_ours: bool,
}

/// By device and number. No number is the synchronous queue, if the program has given that a stream.
static QUEUES: Mutex<BTreeMap<(usize, Option<i64>), Queue>> = Mutex::new(BTreeMap::new());

thread_local! {
    static DEFAULT: Cell<i64> = const { Cell::new(0) };
}

pub fn default_queue() -> i64 {
    DEFAULT.get()
}

pub fn set_default_queue(value: i64, site: Site) {
    DEFAULT.set(if value == queue::DEFAULT { 0 } else { named(value, site).unwrap_or(queue::SYNCHRONOUS) });
}

/// The queue that a value of `async` means, or `None` for the synchronous one.
pub fn named(value: i64, site: Site) -> Option<i64> {
    static ALL_SYNCHRONOUS: OnceLock<bool> = OnceLock::new();
    let value = if value == queue::NO_VALUE || value == queue::DEFAULT { DEFAULT.get() } else { value };
    if value < 0 && !queue::is_synchronous(value) {
        let help = "use a number from 0 on, `acc_async_noval` or `acc_async_sync`";
        fatal(codes::BAD_OPENACC_ARGUMENT, site, format!("{value} is not the number of an async queue"), help);
    }
    let all_synchronous = *ALL_SYNCHRONOUS.get_or_init(|| settings::number("SYNCHRONOUS").is_some_and(|it| it != 0));
    (value >= 0 && !all_synchronous).then_some(value)
}

/// The streams block, so that work on the null stream, CUDA Fortran's too, stays in order with theirs.
pub fn stream(context: &Context, queue: Option<i64>, site: Site) -> Stream {
    let mut queues = lock(&QUEUES);
    if let Some(known) = queues.get(&(context.ordinal, queue)) {
        return known.stream;
    }
    let new = match queue {
        None => return context::default_stream(),
        // No queue has so high a number, and a GPU's stream has no lower.
        Some(handle) if handle > u32::MAX.into() => Queue { stream: Stream(handle as usize), is_ours: false },
        Some(_) => {
            let stream = require(context.device.create_stream(0, 0), site.named(b"async"), "make a stream for");
            Queue { stream: stream.unwrap_or_default(), is_ours: true }
        }
    };
    queues.insert((context.ordinal, queue), new);
    new.stream
}

pub fn set_stream(context: &Context, queue: Option<i64>, stream: Stream) {
    // The program may hold the old stream, so that stays.
    let old = lock(&QUEUES).insert((context.ordinal, queue), Queue { stream, is_ours: false });
    if let Some(old) = old.filter(|old| old.is_ours) {
        _ = context.wait_for(old.stream);
    }
}

/// The streams of one queue, or of all. A queue that has had no work has none.
fn streams(context: &Context, value: Option<i64>, site: Site) -> Vec<Stream> {
    let wanted = value.map(|value| named(value, site));
    if let Some(Some(handle)) = wanted.filter(|queue| queue.is_some_and(|handle| handle > u32::MAX.into())) {
        return vec![Stream(handle as usize)];
    }
    let range = (context.ordinal, wanted.flatten())..=(context.ordinal, wanted.unwrap_or(Some(i64::MAX)));
    lock(&QUEUES).range(range).map(|(_, queue)| queue.stream).collect()
}

/// Makes the queue of `work` wait, or the host if that is the synchronous one.
pub fn wait(work: &Work, context: &Context, value: Option<i64>) {
    let site = work.origin.site.named(b"the queue");
    work.note_wait("Wait", value);
    let mut awaited = streams(context, value, site);
    if value == Some(queue::SYNCHRONOUS) {
        // This value is `acc_async_noval` where -2 is `acc_async_sync`, and an extra wait is never wrong.
        awaited.extend(streams(context, Some(queue::NO_VALUE), site));
    }
    for stream in awaited {
        let waited = match work.queue {
            None => context.wait_for(stream),
            Some(_) if stream == work.stream && context.ordinal == work.context.ordinal => Ok(()),
            Some(_) => join(work, context, stream),
        };
        // The program may have destroyed a stream of its own, which has then finished.
        require(
            waited.or_else(|error| if error == Error::INVALID_HANDLE { Ok(()) } else { Err(error) }),
            site,
            "wait for",
        );
    }
}

fn join(work: &Work, context: &Context, stream: Stream) -> Result<()> {
    let event = context.device.create_event(NO_TIMING)?;
    let joined = context.device.record_event(event, stream);
    joined
        .and_then(|()| work.context.device.wait_for_event(work.stream, event, 0))
        .and(context.device.destroy_event(event))
}

pub fn is_idle(context: &Context, value: Option<i64>, site: Site) -> bool {
    streams(context, value, site).into_iter().all(|stream| match context.waited(context.device.query_stream(stream)) {
        Err(Error::NOT_READY) => false,
        other => require(other, site.named(b"the queue"), "test").is_none_or(|()| true),
    })
}

pub fn forget(context: &Context) {
    lock(&QUEUES).retain(|(device, _), queue| {
        if *device == context.ordinal && queue.is_ours {
            _ = context.device.destroy_stream(queue.stream);
        }
        *device != context.ordinal
    });
}
