//! Synthetic images, each one different, so that no cache of images has seen it.

use base64::Engine;
use serde_json::Value;
use tailmark_core::random::{Rng, mix};
use tailmark_core::{ImageSize, Images};

use crate::corpus::content::{image_part, take_parts};

/// Squares of one colour keep an image quick to make, and about as large as a photograph's JPEG.
const TILE: u32 = 8;

/// Puts the images after a message's content.
pub(crate) fn attach(images: Option<Images>, key: u64, message: &mut Value) {
    let Some(Images { count, size }) = images else { return };
    let mut parts = take_parts(message);
    for image in 0..count.get() {
        let mut url = String::from("data:image/png;base64,");
        let png = draw(size, mix(key, image.into())).expect("memory takes any image of a valid size");
        base64::engine::general_purpose::STANDARD.encode_string(png, &mut url);
        parts.push(image_part(url));
    }
    message["content"] = parts.into();
}

fn draw(ImageSize { width, height }: ImageSize, key: u64) -> Result<Vec<u8>, png::EncodingError> {
    let mut rng = Rng::new(key);
    let mut bytes = |count: u32| (0..count).map(|_| rng.below(256) as u8).collect::<Vec<_>>();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Indexed);
    encoder.set_palette(bytes(3 * 256));
    encoder.set_compression(png::Compression::Fastest);
    let mut pixels = Vec::with_capacity((width * height) as usize);
    for top in (0..height).step_by(TILE as usize) {
        let colours = bytes(width.div_ceil(TILE));
        let line: Vec<_> = (0..width).map(|x| colours[(x / TILE) as usize]).collect();
        (top..height.min(top + TILE)).for_each(|_| pixels.extend_from_slice(&line));
    }
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(file)
}
