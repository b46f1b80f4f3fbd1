//! Where a command's result goes.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tailmark_record::store::{Store, kind_of, raw_folder, write_json};
use tailmark_record::text::printable;

use crate::exit::Fault;

pub fn unused_name() -> PathBuf {
    let stamp = jiff::ZonedDateTime::now().strftime("tailmark-%Y%m%d-%H%M%S").to_string();
    let names =
        (1..).map(|number| if number == 1 { format!("{stamp}.json") } else { format!("{stamp}-{number}.json") });
    names.map(PathBuf::from).find(|path| !path.exists() && !raw_folder(path).exists()).unwrap_or_default()
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    identity(a).is_some() && identity(a) == identity(b)
}

/// Says where the result is. Only one that `succeeded` replaces an older one.
pub fn save(
    store: &mut Store,
    result: &impl serde::Serialize,
    wanted: &Path,
    succeeded: bool,
) -> Result<String, Fault> {
    let shown = |path: &Path| printable(&path.to_string_lossy(), 400);
    if let Err(error) = store.save(result).and_then(|()| if succeeded { store.publish() } else { Ok(()) }) {
        let elsewhere = std::env::temp_dir().join(format!("tailmark-{}.json", std::process::id()));
        let rescue = match write_json(&elsewhere, result) {
            Ok(()) => format!("the result is in {}", shown(&elsewhere)),
            Err(_) if kind_of(store.path()).is_some() => format!("{} is as it was last saved", shown(store.path())),
            Err(_) => format!("then run `tailmark recover {}`", shown(store.path())),
        };
        return Err(Fault::no_measurement(format!("{error}; {rescue}")));
    }
    let kept = if store.path() == wanted { String::new() } else { format!("; {} is as it was", shown(wanted)) };
    Ok(format!("Saved {} and {}/{kept}\n", shown(store.path()), shown(&raw_folder(store.path()))))
}
