//! Kernels as native code for the CPU device, and the object files that hold a program's image.

mod block;
mod builtins;
mod check;
mod cut;
mod debuggable;
mod host_addresses;
mod image;
mod in_step;
mod maths;
mod native;
mod pieces;
mod slopes;
#[cfg(test)]
mod tests;
mod thread;
mod uniform;
mod untag;
mod waits;
mod warps;

use std::sync::Arc;

use fortlift_backend::ir::Job;
use fortlift_backend::unit::DeviceUnit;
use fortlift_backend::{LinkOptions, cache, gpu, link, record};
use fortlift_diagnostics::Diagnostic;

#[derive(Debug)]
pub struct Image {
    /// Position-independent ELF objects, to be linked with the runtime and the C maths library.
    pub objects: Vec<Vec<u8>>,
    /// How many kernels were not in the cache.
    pub compiled: usize,
    /// Likewise, how many were assembled for a named GPU.
    pub assembled: usize,
    /// Warnings and notes. Their locations are places, so an empty source map renders them.
    pub diagnostics: Vec<Diagnostic>,
}

/// The whole device link: validates the units, and compiles their kernels for both devices.
pub fn link_image(units: &[DeviceUnit], options: &LinkOptions) -> Result<Image, Vec<Diagnostic>> {
    let entry = cache::Entry::of(&units.iter().flat_map(record::encode).collect::<Vec<u8>>(), options);
    if let Some(objects) = entry.as_ref().and_then(cache::Entry::read) {
        return Ok(Image { objects, compiled: 0, assembled: 0, diagnostics: Vec::new() });
    }
    let (units, options) = (units.to_vec(), Arc::new(options.clone()));
    let image = Job::start(move || compile(&units, options)).finish()?;
    if let Some(entry) = entry.filter(|_| image.diagnostics.is_empty()) {
        let _ = entry.write(&image.objects).and_then(|()| entry.trim());
    }
    Ok(image)
}

fn compile(units: &[DeviceUnit], options: Arc<LinkOptions>) -> Result<Image, Vec<Diagnostic>> {
    let linked = link::link(units, &options)?;
    let debuggable = debuggable::start(units, &options);
    // The files that are kept show the whole program.
    let parts = if options.keep.is_some() { vec![linked.clone()] } else { linked.pieces()? };
    let pieces = pieces::compile_all(parts, &options)?;
    let ptx: Vec<&str> = pieces.iter().map(|piece| piece.ptx.as_str()).collect();
    let gpu = if options.check { gpu::GpuCode::default() } else { gpu::join(&ptx, &linked, &options)? };
    let needs: Vec<_> = pieces.iter().flat_map(|piece| &piece.needs).collect();
    let mut image = Image { objects: Vec::new(), compiled: 0, assembled: gpu.assembled, diagnostics: Vec::new() };
    match debuggable.map(debuggable::Pending::finish) {
        Some(Ok(object)) => image.objects.push(object),
        Some(Err(note)) => image.diagnostics.push(*note),
        None => {}
    }
    image.objects.insert(0, image::object(&needs, &linked, &gpu, !image.objects.is_empty())?);
    for piece in pieces {
        image.objects.push(piece.object);
        image.compiled += piece.compiled;
        image.diagnostics.extend(piece.diagnostics);
    }
    image.diagnostics.extend(gpu.diagnostics);
    Ok(image)
}
