//! Streams, events and graphs.

use super::arguments::{Data, Integer, flags_or_none, present, stream_or_null};
use super::{device, wait};
use crate::device::{Event, Graph, GraphExec, HostFunction};
use crate::suspects::Work;
use crate::{Error, Result, Site, Stream, blocks, context, lock, output, slots, translate};

fn create_stream(variable: &Integer, flags: u32, priority: i32) -> Result<()> {
    let stream = device()?.create_stream(flags, priority)?;
    // Programs from before `cuda_stream_kind` keep a stream in a default integer.
    variable.set(if variable.bytes() < size_of::<Stream>() { device()?.short_name(stream).0 } else { stream.0 })
}

routines! {
    fn stream_create(stream: &Integer) {
        create_stream(stream, 0, 0)
    }
    fn stream_create_with_flags(stream: &Integer, flags: &Integer) {
        create_stream(stream, flags.to()?, 0)
    }

    fn stream_create_with_priority(stream: &Integer, flags: &Integer, priority: &Integer) {
        create_stream(stream, flags.to()?, priority.to()?)
    }

    fn stream_destroy(stream: &Integer) {
        let stream = stream.stream();
        device()?.destroy_stream(stream)?;
        blocks::forget_stream(stream);
        context::forget_default_stream(stream);
        Ok(())
    }

    fn stream_get_flags(stream: &Integer, flags: &Integer) {
        flags.set(device()?.stream_flags_and_priority(stream.stream())?.0)
    }

    fn stream_get_priority(stream: &Integer, priority: &Integer) {
        priority.set(device()?.stream_flags_and_priority(stream.stream())?.1)
    }

    fn get_stream_priority_range(least: &Integer, greatest: &Integer) {
        let range = device()?.priority_range()?;
        least.set(range.0).and(greatest.set(range.1))
    }

    fn stream_query(stream: &Integer) {
        wait(|device| device.query_stream(stream.stream()))
    }

    fn stream_synchronize(stream: Option<&Integer>) {
        context::synchronise_stream(present(stream).map_or_else(context::default_stream, Integer::stream))
    }

    fn stream_wait_event(stream: &Integer, event: &Event, flags: Option<&Integer>) {
        device()?.wait_for_event(stream.stream(), *event, flags_or_none(flags)?)
    }

    fn launch_host_func(stream: &Integer, function: Option<HostFunction>, data: &usize) {
        device()?.call_host(stream.stream(), function.ok_or(Error::INVALID_VALUE)?, *data)
    }

    fn set_default_stream(stream: &Integer) {
        context::set_default_stream(stream.stream());
        Ok(())
    }

    fn set_variable_stream(variable: &Data, stream: &Integer) {
        blocks::set_stream(translate(variable.address())?, stream.stream()).then_some(()).ok_or(Error::INVALID_VALUE)
    }

    fn event_create(event: &mut Event) {
        device()?.create_event(0).map(|new| *event = new)
    }
    fn event_create_with_flags(event: &mut Event, flags: &Integer) {
        device()?.create_event(flags.to()?).map(|new| *event = new)
    }
    fn event_destroy(event: &Event) {
        device()?.destroy_event(*event)
    }
    fn event_record(event: &Event, stream: Option<&Integer>) {
        device()?.record_event(*event, stream_or_null(stream))
    }
    fn event_query(event: &Event) {
        wait(|device| device.query_event(*event))
    }
    fn event_synchronize(event: &Event) {
        wait(|device| device.synchronise_event(*event))
    }

    fn event_elapsed_time(time: &mut f32, start: &Event, end: &Event) {
        device()?.elapsed_milliseconds(*start, *end).map(|elapsed| *time = elapsed)
    }

    fn event_elapsed_time_double(time: &mut f64, start: &Event, end: &Event) {
        device()?.elapsed_milliseconds(*start, *end).map(|elapsed| *time = elapsed.into())
    }

    fn stream_begin_capture(stream: &Integer, mode: Option<&Integer>) {
        if flags_or_none::<u32>(mode)? > 2 {
            return Err(Error::INVALID_VALUE);
        }
        let context = context::current()?;
        context.device.begin_capture(stream.stream()).map(|()| lock(&context.slots).capture_began())
    }

    fn stream_end_capture(stream: &Integer, graph: &mut Graph) {
        let (context, stream) = (context::current()?, stream.stream());
        let was_capturing = context.device.capture_status(stream)? != 0;
        let ended = context.device.end_capture(stream);
        if was_capturing && context.device.capture_status(stream) == Ok(0) {
            lock(&context.slots).capture_ended();
        }
        *graph = ended.unwrap_or(Graph(0));
        ended.map(drop)
    }

    fn stream_is_capturing(stream: &Integer, status: &Integer) {
        status.set(device()?.capture_status(stream.stream())?)
    }

    fn graph_create(graph: &mut Graph, flags: &Integer) {
        if flags.get() == 0 { device()?.create_graph().map(|new| *graph = new) } else { Err(Error::INVALID_VALUE) }
    }

    fn graph_destroy(graph: &Graph) {
        device()?.destroy_graph(*graph)
    }
    fn graph_exec_destroy(graph: &GraphExec) {
        device()?.destroy_graph_exec(*graph)
    }

    fn graph_get_nodes(graph: &Graph, nodes: &Data, count: &Integer) {
        let all = device()?.graph_nodes(*graph)?;
        if nodes.is_pointer() && nodes.start()?.address == 0 {
            return count.set(all.len());
        }
        let (start, given) = (nodes.start()?, all.len().min(count.to()?));
        // SAFETY: as in CUDA, `count` says how many nodes the array holds.
        unsafe { (start.address as *mut usize).copy_from(all.as_ptr(), given) };
        count.set(given)
    }

    fn graph_instantiate(ready: &mut GraphExec, graph: &Graph, flags: Option<&Integer>) {
        device()?.instantiate(*graph, flags_or_none(flags)?).map(|new| *ready = new)
    }

    // The form before CUDA 12, which has a node and a log for errors after these.
    fn graph_instantiate_with_log(ready: &mut GraphExec, graph: &Graph) {
        device()?.instantiate(*graph, 0).map(|new| *ready = new)
    }

    fn graph_launch(graph: &GraphExec, stream: &Integer) {
        let context = context::current()?;
        slots::refresh_captured(context)?;
        output::before_graph();
        let launched = context.device.launch_graph(*graph, stream.stream());
        context.suspects.add(&*context.device, Work::Graph, Site::UNKNOWN, Some(stream.stream()), launched);
        launched
    }
}

#[unsafe(export_name = "fortlift_cuda_get_default_stream_")]
extern "C" fn get_default_stream(variable: Option<&Data>) -> Stream {
    let own = variable.and_then(|variable| blocks::containing(translate(variable.address()).ok()?)?.stream);
    own.unwrap_or_else(context::default_stream)
}
