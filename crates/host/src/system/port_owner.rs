//! The process that listens on a port of this machine, where Linux lets us see it.

use std::fs;
use std::path::{Path, PathBuf};

const LISTENING: &str = "0A";
/// Loopback and the wildcard, as `/proc/net/tcp` and `tcp6` write them.
const LOCAL: [&str; 4] =
    ["0100007F", "00000000", "00000000000000000000000001000000", "00000000000000000000000000000000"];

const DEEPEST_TREE: usize = 64;

pub(crate) struct Listener(PathBuf);

impl Listener {
    /// Of several processes that share the socket, the first that `/proc` lists, which is mostly their parent.
    pub fn on(port: u16) -> Option<Self> {
        let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| fs::read_to_string(path).unwrap_or_default());
        let addresses = LOCAL.map(|address| format!("{address}:{port:04X}"));
        let socket = tables.iter().flat_map(|table| table.lines()).find_map(|line| {
            let cells: Vec<_> = line.split_whitespace().take(10).collect();
            let [_, local, _, LISTENING, _, _, _, _, _, inode] = cells[..] else { return None };
            addresses.iter().any(|address| address == local).then(|| PathBuf::from(format!("socket:[{inode}]")))
        })?;
        let holds_it =
            |process: &PathBuf| entries(&process.join("fd")).any(|fd| fs::read_link(fd).is_ok_and(|it| it == socket));
        processes().map(|pid| PathBuf::from(format!("/proc/{pid}"))).find(holds_it).map(Self)
    }

    pub fn pid(&self) -> Option<u32> {
        self.0.file_name()?.to_str()?.parse().ok()
    }

    pub fn arguments(&self) -> Vec<String> {
        self.list("cmdline")
    }

    pub fn variables(&self) -> impl Iterator<Item = (String, String)> {
        self.list("environ")
            .into_iter()
            .filter_map(|pair| pair.split_once('=').map(|(name, value)| (name.into(), value.into())))
    }

    fn list(&self, file: &str) -> Vec<String> {
        let bytes = fs::read(self.0.join(file)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).trim_end_matches('\0').split('\0').map(String::from).collect()
    }
}

/// A process counts as its own descendant.
pub(crate) fn descends_from(pid: u32, ancestor: u32) -> bool {
    let parent = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    std::iter::successors(Some(pid), parent).take(DEEPEST_TREE).any(|pid| pid == ancestor)
}

pub(crate) fn processes() -> impl Iterator<Item = u32> {
    entries(Path::new("/proc")).filter_map(|path| path.file_name()?.to_str()?.parse().ok())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
