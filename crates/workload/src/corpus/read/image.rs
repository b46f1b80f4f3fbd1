//! A row's column of images, made into parts of its messages.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tailmark_util::ParseResult;
use tailmark_util::json::one_or_many;
use tailmark_util::table::MAX_ROW_BYTES;
use tailmark_util::text::printable;

use super::cells::is_blank;
use crate::corpus::content::{image_part, message, take_parts};
use crate::corpus::{Input, Turn};

const MAX_FILE_BYTES: u64 = 32 << 20;
/// How each kind begins in base64.
const KINDS: [(&str, &str); 4] = [("iVBORw0KGg", "png"), ("/9j/", "jpeg"), ("R0lGOD", "gif"), ("UklGR", "webp")];

/// Images fill the places that parts keep for them. The rest go before the first turn's last question.
pub(super) fn attach(images: Value, folder: Option<&Path>, turns: &mut [Turn]) -> ParseResult<()> {
    let mut room = MAX_ROW_BYTES;
    let part = |image| part(image, folder, &mut room);
    let parts: ParseResult<Vec<_>> = one_or_many(&images).iter().filter(|image| !is_blank(image)).map(part).collect();
    let mut parts = parts.map_err(|why| format!("{why}; to send the text alone, give --column image="))?.into_iter();
    for turn in turns.iter_mut() {
        let Input::Messages(messages) = &mut turn.input else { continue };
        bare_image_parts(messages).zip(&mut parts).for_each(|(place, part)| *place = part);
    }
    let Some(first) = turns.first_mut().filter(|_| parts.len() > 0) else { return Ok(()) };
    if let Input::Text(text) = &first.input {
        first.input = Input::Messages(vec![message("user", text.as_str())]);
    }
    let question = match &mut first.input {
        Input::Messages(messages) => messages.iter_mut().rfind(|message| message["role"] == "user"),
        _ => None,
    };
    let question = question.ok_or("has an image and no question for it; to ignore images, give --column image=")?;
    question["content"] = parts.chain(take_parts(question)).collect();
    Ok(())
}

/// Hugging Face's parts of the type `image`, which no API takes, become those of the chat API.
pub fn convert_image_parts(messages: &mut [Value], folder: Option<&Path>) -> ParseResult<()> {
    let mut room = MAX_ROW_BYTES;
    for own in bare_image_parts(messages) {
        let Some(name) = ["image", "url", "path", "base64"].into_iter().find(|name| !is_blank(&own[name])) else {
            continue;
        };
        let mut made = part(&own[name].take(), folder, &mut room)?;
        (own["type"], own["image_url"]) = (made["type"].take(), made["image_url"].take());
    }
    Ok(())
}

fn bare_image_parts(messages: &mut [Value]) -> impl Iterator<Item = &mut Value> {
    let parts = messages.iter_mut().filter_map(|message| message.get_mut("content")?.as_array_mut()).flatten();
    parts.filter(|part| part["type"] == "image" && part["source"].is_null())
}

fn part(image: &Value, folder: Option<&Path>, room: &mut usize) -> ParseResult<Value> {
    let url = url(image, folder)?;
    *room = room.checked_sub(url.len()).ok_or("its images exceed the limit of 64 MiB")?;
    Ok(image_part(url))
}

fn url(image: &Value, folder: Option<&Path>) -> ParseResult<String> {
    let text = [image, &image["url"], &image["bytes"], &image["path"]].into_iter().find_map(Value::as_str);
    let text = text.ok_or("its image is not a URL, file name or base64")?;
    if ["http://", "https://", "data:"].iter().any(|scheme| text.starts_with(scheme)) {
        return Ok(text.into());
    }
    let wanted = "PNG, JPEG, GIF or WebP of up to 32 MiB in or under the corpus's folder";
    let url = of_base64(text).or_else(|| of_file(text, folder?));
    url.ok_or_else(|| format!("its image '{}' is not a {wanted}", printable(text, 60)).into())
}

/// A downloaded corpus must not be able to send files from elsewhere.
fn of_file(name: &str, folder: &Path) -> Option<String> {
    let path = folder.join(name).canonicalize().ok().filter(|path| path.starts_with(folder))?;
    fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES)?;
    data_url(&fs::read(path).ok()?)
}

pub(super) fn data_url(bytes: &[u8]) -> Option<String> {
    of_base64(&BASE64_STANDARD.encode(bytes))
}

fn of_base64(text: &str) -> Option<String> {
    let (_, kind) = KINDS.iter().find(|(start, _)| text.starts_with(start))?;
    Some(format!("data:image/{kind};base64,{text}"))
}
