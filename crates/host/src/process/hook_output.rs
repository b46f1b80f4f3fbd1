//! The `KEY=VALUE` lines that a hook returns.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use tailmark_util::shell::is_variable_name;

/// Names the file that a hook writes them to.
pub const OUTPUT_VARIABLE: &str = "TAILMARK_OUTPUT";
const MAX_BYTES: u64 = 64 << 10;

/// Those that can be read, and what is wrong with the first that can't. A line is never quoted, as it may be secret.
pub(crate) fn read(path: &Path) -> (BTreeMap<String, String>, Option<String>) {
    let (mut bytes, mut values, mut problem) = (Vec::new(), BTreeMap::new(), None);
    // A hook that removed the file has returned nothing.
    let _ = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if bytes.len() as u64 > MAX_BYTES {
        problem = Some(format!("it wrote over 64 KiB to ${OUTPUT_VARIABLE}"));
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').unwrap_or(0));
    }
    for (index, line) in String::from_utf8_lossy(&bytes).lines().map(str::trim).enumerate() {
        match line.split_once('=').filter(|(key, value)| is_variable_name(key) && !value.contains('\0')) {
            Some((key, value)) => drop(values.insert(key.into(), value.into())),
            None if line.is_empty() || line.starts_with('#') => {}
            None => drop(problem.get_or_insert(format!("line {} of ${OUTPUT_VARIABLE} is not KEY=VALUE", index + 1))),
        }
    }
    (values, problem)
}
