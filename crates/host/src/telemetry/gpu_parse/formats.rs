//! The forms in which tools print GPUs, each to the fields of every GPU.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use csv::StringRecord;
use regex::Regex;
use roxmltree::{Document, Node, ParsingOptions};
use serde_json::Value;
use tailmark_core::prometheus;
use tailmark_util::json::one_or_many;
use tailmark_util::{ParseError, ensure};

use super::MAX_GPUS;
use super::fields::{Fields, LONGEST_PATH};

/// No metric lies deeper in a GPU's description.
const DEEPEST: usize = 3;
/// nvidia-smi lists a few thousand clock rates for each GPU.
const MAX_XML_NODES: u32 = 1 << 20;
/// The XML parser recurses, and nvidia-smi's own nesting is under 10.
const DEEPEST_XML: usize = 32;
/// Enough to see that there are too many.
const MAX_LISTED: usize = MAX_GPUS + 1;
const EXPORTED: [&str; 3] = ["DCGM_FI_", "nv_gpu_", "nv_energy_"];
const MEMORY_USED: &str = "DCGM_FI_DEV_FB_USED";

/// A GPU's two lines in the table of a bare `nvidia-smi`.
static TABLE_ROWS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?m)^\|\s+(?<index>\d+)\s+(?<name>[^|\n]+?)\s+(?:On|Off|N/A|TCC|WDDM)\s*\|.*\n",
        r"\|\s*\S+\s+(?<temperature_gpu>[^\sC]+)C?\s+\S+\s+(?<power_draw>[^\sW]+)W?\s+/\s+(?<power_limit>[^\sW]+)W?\s*\|",
        r"\s*(?:(?<memory_used>\d+)MiB)?[^|\n]*\|\s*(?<utilization_gpu>\S+)",
    );
    Regex::new(pattern).expect("the pattern is sound")
});

/// Whatever a login printed before the tool's own output is passed over.
pub(super) fn split(text: &str) -> Result<Vec<Fields>, ParseError> {
    let from_line = |is_first: &dyn Fn(&str) -> bool| {
        let before = text.split_inclusive('\n').take_while(|line| !is_first(line.trim()));
        Some(&text[before.map(str::len).sum::<usize>()..]).filter(|rest| !rest.is_empty())
    };
    let opens_json = |line: &str| line == "[" || line.starts_with('{') || line.replace(' ', "").starts_with("[{");
    if let Some(start) = text.find("<nvidia_smi_log") {
        xml(&text[start..])
    } else if let Some(page) = from_line(&|line| EXPORTED.iter().any(|start| line.starts_with(start))) {
        Ok(exported(page))
    } else if let Some(document) = from_line(&opens_json) {
        json(document)
    } else if TABLE_ROWS.is_match(text) {
        Ok(table(text))
    } else if let Some(listing) = from_line(&|line| heading(line).is_some()) {
        Ok(indented(listing))
    } else {
        Ok(from_line(&is_header).map(csv).unwrap_or_default())
    }
}

fn is_header(line: &str) -> bool {
    let mut trial = Fields::default();
    line.split(',').for_each(|name| trial.add(name, if name.contains("reasons.") { "Active" } else { "0" }));
    trial.reading() != <_>::default()
}

fn csv(text: &str) -> Vec<Fields> {
    let reader = csv::ReaderBuilder::new().flexible(true).has_headers(false).from_reader(text.as_bytes());
    let mut rows = reader.into_records().flatten();
    let header = rows.next().unwrap_or_default();
    let gpu = |row: StringRecord| {
        Fields::filled_by(|it| header.iter().zip(&row).for_each(|(name, value)| it.add(name, value)))
    };
    rows.filter(|row| row.len() == header.len() && *row != header).take(MAX_LISTED).map(gpu).collect()
}

fn table(text: &str) -> Vec<Fields> {
    let gpu = |found: regex::Captures| {
        let cell = |name| found.name(name).map_or("", |it| it.as_str());
        Fields::filled_by(|fields| TABLE_ROWS.capture_names().flatten().for_each(|name| fields.add(name, cell(name))))
    };
    TABLE_ROWS.captures_iter(text).take(MAX_LISTED).map(gpu).collect()
}

/// A MIG instance repeats its GPU's metrics, but has its own memory.
fn exported(text: &str) -> Vec<Fields> {
    let mut gpus = BTreeMap::<_, (Fields, BTreeMap<String, f64>)>::new();
    for sample in prometheus::samples(text).filter(|it| EXPORTED.iter().any(|start| it.name.starts_with(start))) {
        let identity =
            ["gpu", "gpu_uuid", "Hostname", "hostname", "instance"].map(|name| sample.label(name).map(String::from));
        let (fields, slices) = gpus.entry(identity).or_default();
        let slice = sample.label("GPU_I_ID").filter(|id| !id.is_empty());
        match slice.filter(|_| sample.name == MEMORY_USED) {
            Some(id) => drop(slices.insert(id.into(), sample.value)),
            None => fields.add(sample.name, &sample.value.to_string()),
        }
        // Under its bare name, a slice would be held to the whole GPU's peak bandwidth.
        slice.and(sample.label("modelName")).iter().for_each(|name| fields.add("name", &format!("{name} MIG")));
        sample.labels.iter().for_each(|(name, value)| fields.add(name, value));
        // Triton gives no index, and a GPU's place on the page must not pass for one.
        fields.add("gpu", sample.label("gpu_uuid").unwrap_or(""));
        if gpus.len() == MAX_LISTED {
            break;
        }
    }
    let whole = |(mut fields, slices): (Fields, BTreeMap<_, f64>)| {
        slices.into_values().reduce(|a, b| a + b).iter().for_each(|sum| fields.add(MEMORY_USED, &sum.to_string()));
        fields
    };
    gpus.into_values().map(whole).collect()
}

fn xml(text: &str) -> Result<Vec<Fields>, ParseError> {
    fn collect(node: Node, path: &str, depth: usize, fields: &mut Fields) {
        for child in node.children().filter(|child| child.is_element() && depth < DEEPEST && path.len() < LONGEST_PATH)
        {
            let path = format!("{path} {}", child.tag_name().name());
            fields.add(&path, child.text().unwrap_or(""));
            collect(child, &path, depth + 1, fields);
        }
    }
    let mut depth = 0usize;
    for tag in text.split('<').skip(1) {
        let opens = !tag.trim_end().ends_with("/>");
        depth = if tag.starts_with('/') { depth.saturating_sub(1) } else { depth + usize::from(opens) };
        ensure!(depth <= DEEPEST_XML, "its XML nests deeper than {DEEPEST_XML}");
    }
    let options = ParsingOptions { nodes_limit: MAX_XML_NODES, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text, options).map_err(|_| "its XML is cut short or damaged")?;
    let gpu = |node| Fields::filled_by(|fields| collect(node, "", 1, fields));
    Ok(document.root_element().children().filter(|node| node.has_tag_name("gpu")).take(MAX_LISTED).map(gpu).collect())
}

/// amd-smi's: a list of GPUs, which newer releases put under `gpu_data`.
fn json(text: &str) -> Result<Vec<Fields>, ParseError> {
    fn collect(value: &Value, path: &str, depth: usize, fields: &mut Fields) {
        match value.get("value").unwrap_or(value) {
            Value::Object(parts) if depth < DEEPEST && path.len() < LONGEST_PATH => {
                parts.iter().for_each(|(name, part)| collect(part, &format!("{path} {name}"), depth + 1, fields));
            }
            Value::String(text) => fields.add(path, text),
            Value::Number(number) => fields.add(path, &number.to_string()),
            _ => {}
        }
    }
    let document: Value = serde_json::from_str(text).map_err(|_| "its JSON is cut short or damaged")?;
    let gpu = |entry| Fields::filled_by(|fields| collect(entry, "", 0, fields));
    Ok(one_or_many(document.get("gpu_data").unwrap_or(&document)).iter().take(MAX_LISTED).map(gpu).collect())
}

/// amd-smi's `GPU: 0` with its index, or `nvidia-smi -q`'s `GPU 00000000:01:00.0` without one.
fn heading(line: &str) -> Option<&str> {
    let is_address = |rest: &str| rest.contains(':') && rest.chars().all(|c| c.is_ascii_hexdigit() || ":.".contains(c));
    let index = line.strip_prefix("GPU: ").filter(|index| index.parse::<u32>().is_ok());
    index.or_else(|| line.strip_prefix("GPU ").filter(|rest| is_address(rest)).map(|_| ""))
}

fn indented(text: &str) -> Vec<Fields> {
    let (mut gpus, mut path) = (Vec::<Fields>::new(), Vec::<(usize, &str)>::new());
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        let (name, value) =
            heading(line.trim_end()).map_or(line.split_once(':').unwrap_or((line, "")), |it| ("gpu", it));
        gpus.extend(heading(line.trim_end()).map(|_| Fields::default()));
        if gpus.len() == MAX_LISTED {
            break;
        }
        path.retain(|(its_indent, _)| (1..indent).contains(its_indent));
        if let Some(fields) = gpus.last_mut().filter(|_| path.len() < DEEPEST) {
            path.push((indent, &name[..name.floor_char_boundary(LONGEST_PATH)]));
            fields.add(&path.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(" "), value);
        }
    }
    gpus
}
