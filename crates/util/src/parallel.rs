//! Parsing a stream on all cores, in order and in bounded memory.

use rayon::prelude::*;

const BATCH_ITEMS: usize = 2048;
const BATCH_BYTES: usize = 2 << 20;

/// Up to `max` of the next items, and how the stream ended if it did. `bytes` gives an item's size.
pub fn batch<I, E>(
    items: &mut impl Iterator<Item = Result<I, E>>,
    max: usize,
    bytes: fn(&I) -> usize,
) -> (Vec<I>, Option<Result<(), E>>) {
    let (mut batch, mut total) = (Vec::new(), 0);
    while batch.len() < max && total < BATCH_BYTES {
        match items.next() {
            Some(Ok(item)) => {
                total += bytes(&item);
                batch.push(item);
            }
            end => return (batch, Some(end.transpose().map(drop))),
        }
    }
    (batch, None)
}

/// Gives each item to `parse` on any core, and what that yields to `take` on this thread, in order. While one batch is
/// parsed, this thread hands over the one before it and reads the next.
pub fn pipeline<I: Send, O: IntoIterator<Item: Send>, E>(
    mut items: impl Iterator<Item = Result<I, E>>,
    bytes: fn(&I) -> usize,
    parse: impl Fn(I) -> O + Sync,
    mut take: impl FnMut(O::Item) -> Result<(), E>,
) -> Result<(), E> {
    let (mut parsed, mut read, mut end) = (Vec::new(), Vec::new(), None);
    let add = |mut outputs: Vec<O::Item>, item| {
        outputs.extend(parse(item));
        outputs
    };
    while end.is_none() || !read.is_empty() || !parsed.iter().all(Vec::is_empty) {
        let (ready, unparsed) = (std::mem::take(&mut parsed), std::mem::take(&mut read));
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| parsed = unparsed.into_par_iter().fold(Vec::new, add).collect());
            ready.into_iter().flatten().try_for_each(&mut take)?;
            if end.is_none() {
                (read, end) = batch(&mut items, BATCH_ITEMS, bytes);
            }
            Ok(())
        })?;
    }
    end.unwrap_or(Ok(()))
}
