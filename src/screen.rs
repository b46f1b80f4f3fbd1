//! The block of lines at the bottom of a terminal. Whatever else is printed erases it first.

use std::io::Write;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DEFAULT_SIZE: (usize, usize) = (80, 24);

static BLOCK: Mutex<Option<Block>> = Mutex::new(None);

struct Block {
    bar: ProgressBar,
    /// Of the terminal, when it was drawn.
    width: usize,
    lines: usize,
}

/// False for a log, a pipe, and `TERM=dumb`.
pub fn can_draw() -> bool {
    !ProgressDrawTarget::stderr().is_hidden()
}

/// Replaces the block with the lines that `text` makes for the terminal's width.
pub fn draw(text: impl FnOnce(usize) -> String) {
    let (mut block, (width, height)) = (lock(), size());
    block.take_if(|it| it.width != width).into_iter().for_each(Block::erase);
    let mut text = text(width);
    if anstream::AutoStream::choice(&std::io::stderr()) == anstream::ColorChoice::Never {
        text = anstream::adapter::strip_str(&text).to_string();
    }
    // The cursor waits at the start of a blank line, where the echo of Ctrl-C can't move the block.
    let lines: Vec<_> = text.lines().take(height.saturating_sub(1)).chain([" "]).collect();
    let style = || ProgressStyle::with_template("{msg}").expect("the template is valid");
    let bar = block.take().map_or_else(|| ProgressBar::no_length().with_style(style()), |it| it.bar);
    bar.set_message(lines.join("\n"));
    write("\r");
    *block = Some(Block { bar, width, lines: lines.len() });
}

/// Erases the block, and keeps it away during `print`.
pub fn without_block<T>(print: impl FnOnce() -> T) -> T {
    let mut block = lock();
    block.take().into_iter().for_each(Block::erase);
    print()
}

impl Block {
    fn erase(self) {
        let (width, _) = size();
        if width == self.width {
            return self.bar.finish_and_clear();
        }
        // indicatif pads each line to the full width, so a resized terminal has wrapped the block anew, as one text.
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
        let rows_above = (self.lines - 1) * self.width / width;
        // From the screen's first cell, tmux would keep what is erased in its history. So that starts at the second.
        write(&format!("{}\r\x1b[2K \x1b[J\r", "\x1b[A".repeat(rows_above)));
    }
}

fn lock() -> MutexGuard<'static, Option<Block>> {
    BLOCK.lock().unwrap_or_else(PoisonError::into_inner)
}

fn size() -> (usize, usize) {
    let size = terminal_size::terminal_size_of(std::io::stderr());
    size.map_or(DEFAULT_SIZE, |(width, height)| (width.0.into(), height.0.into()))
}

/// A terminal that has gone away is no error.
fn write(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
