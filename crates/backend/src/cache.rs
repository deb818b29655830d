//! Results of the device link, named by their inputs. Any trouble with the folder only costs time.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::LinkOptions;

const EXTENSION: &str = "image";
/// The entries used longest ago go once the folder holds more.
const MAX_BYTES: u64 = 512 << 20;

pub struct Entry {
    folder: PathBuf,
    path: PathBuf,
}

impl Entry {
    /// `None` if there is no cache, or the link is wanted for what it leaves behind.
    pub fn of(input: &[u8], options: &LinkOptions) -> Option<Entry> {
        let folder = options.cache.clone().filter(|_| options.keep.is_none())?;
        let stamp = |path: &Path| path.metadata().ok().map(|file| (file.len(), file.modified().ok()));
        let compiler = stamp(&std::env::current_exe().ok()?)?;
        let tools = [&options.libdevice, &options.ptxas, &options.nvrtc].map(|tool| tool.as_deref().and_then(stamp));
        let mut hasher = blake3::Hasher::new();
        hasher.update(
            format!("{compiler:?} {tools:?} {:?} {options:?}", inkwell::support::get_llvm_version()).as_bytes(),
        );
        hasher.update(input);
        let path = folder.join(format!("{}.{EXTENSION}", hasher.finalize().to_hex()));
        Some(Entry { folder, path })
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let file = std::fs::read(&self.path).ok()?;
        let (checksum, bytes) = file.split_first_chunk()?;
        let _ = std::fs::File::open(&self.path).and_then(|file| file.set_modified(SystemTime::now()));
        (blake3::hash(bytes).as_bytes() == checksum).then(|| postcard::from_bytes(bytes).ok())?
    }

    /// Readers see all of an entry or none, however many links run at once.
    pub fn write(&self, result: &impl Serialize) -> std::io::Result<()> {
        let bytes = &postcard::to_vec(result).map_err(std::io::Error::other)?;
        std::fs::create_dir_all(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(blake3::hash(bytes).as_bytes())?;
        file.write_all(bytes)?;
        file.persist(&self.path)?;
        Ok(())
    }

    /// Keeps the whole folder within its limit.
    pub fn trim(&self) -> std::io::Result<()> {
        let paths = self.folder.read_dir()?.flatten().map(|entry| entry.path());
        let ours = paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
        let mut entries: Vec<_> = ours.filter_map(|path| Some((path.metadata().ok()?, path))).collect();
        entries.sort_by_key(|(file, _)| std::cmp::Reverse(file.modified().ok()));
        let mut total = 0;
        for (file, path) in entries {
            total += file.len();
            if total > MAX_BYTES {
                let _ = std::fs::remove_file(path);
            }
        }
        Ok(())
    }
}

#[test]
fn an_entry_serves_only_the_same_inputs_and_only_while_whole() {
    let folder = tempfile::tempdir().unwrap();
    let options = LinkOptions { cache: Some(folder.path().join("new")), ..Default::default() };
    let read = |input: &[u8], options: &LinkOptions| Entry::of(input, options).unwrap().read::<String>();
    let entry = Entry::of(b"source", &options).unwrap();
    entry.write(&"object").unwrap();
    assert_eq!(read(b"source", &options).unwrap(), "object");
    assert_eq!(read(b"other", &options), None);
    assert_eq!(read(b"source", &LinkOptions { fma: false, ..options.clone() }), None);
    std::fs::write(&entry.path, &std::fs::read(&entry.path).unwrap()[..35]).unwrap();
    assert_eq!(read(b"source", &options), None);
}
