//! What the fuzz targets share.

mod mutate;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

pub use mutate::mutate;
use tailmark_core::random::mix;
use tailmark_util::text::acts;

/// The repository, whose fixtures some targets put around their input.
pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// This process's own folder, which is left behind in `TMPDIR`.
pub static SCRATCH: LazyLock<PathBuf> =
    LazyLock::new(|| tempfile::Builder::new().prefix("tailmark-fuzz-").tempdir().expect("TMPDIR has room").keep());

pub fn write(name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = SCRATCH.join(name);
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new("."))).unwrap();
    std::fs::write(&path, content).unwrap();
    path
}

/// Choices that follow from the input, so that an input stays a plain file which the product can be given.
pub struct Rng(u64);

impl Rng {
    pub fn of(input: &[u8]) -> Self {
        Self(input.iter().fold(0, |key, byte| mix(key, (*byte).into())))
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0 = mix(self.0, 1);
        (self.0 % count as u64) as usize
    }

    pub fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.below(all.len())].clone()
    }
}

/// Runs `step`, which may hold no more memory at once than a fixed allowance and a multiple of its input.
pub fn within_memory(input: &[u8], step: impl FnOnce()) {
    let (peak, allowed) = (allocation_counter::measure(step).bytes_max, (8 << 20) + 400 * input.len() as u64);
    assert!(peak <= allowed, "{} bytes of input took {peak} of memory", input.len());
}

/// Text that is shown or stored as it is.
#[track_caller]
pub fn assert_inert(text: &str) {
    assert!(!text.contains(acts), "a terminal would act on {text:?}");
}
