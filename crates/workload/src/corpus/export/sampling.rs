//! Chooses rows from a file that is too long to hold: they are counted in one pass, and picked in the next.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::io::{BufReader, BufWriter, Read, Seek, Write};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tailmark_core::random::Rng;
use tailmark_util::{ParseError, ParseResult};

use crate::corpus::CorpusRow;
use crate::corpus::blocks::hash;
use crate::corpus::token_lengths::RowLengths;

/// The stratum of a row that must not be picked.
const EXCLUDED: u32 = u32::MAX;

/// What a sample is made to match its source in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strata {
    PromptTokens,
    OutputTokens,
    Route,
    Model,
}

impl Strata {
    pub(super) fn of(self, row: &CorpusRow, lengths: &RowLengths) -> u32 {
        let named = |name: &Option<String>| name.as_deref().map_or(0, hash) as u32;
        let stratum = match self {
            Self::PromptTokens => lengths.longest_prompt(),
            Self::OutputTokens => lengths.turns.iter().filter_map(|turn| turn.reply_tokens).max().unwrap_or(0),
            Self::Route => named(&row.route),
            Self::Model => named(&row.model),
        };
        stratum.min(EXCLUDED - 1)
    }
}

impl FromStr for Strata {
    type Err = ParseError;

    fn from_str(text: &str) -> ParseResult<Self> {
        let name = text.to_lowercase().replace('-', "_");
        serde_json::from_value(name.into()).or(Err("expected prompt_tokens, output_tokens, route or model".into()))
    }
}

#[derive(Default)]
struct Stratum {
    left: u64,
    wanted: u64,
}

/// Each row's stratum is kept on disk, so that its tokens are counted only once.
pub(super) struct StrataIndex {
    file: BufWriter<File>,
    strata: BTreeMap<u32, Stratum>,
    pub rows: u64,
    pub excluded: u64,
}

impl StrataIndex {
    pub fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), strata: BTreeMap::new(), rows: 0, excluded: 0 })
    }

    /// `None` for a row that must not be picked.
    pub fn count(&mut self, stratum: Option<u32>) -> io::Result<()> {
        stratum.into_iter().for_each(|stratum| self.strata.entry(stratum).or_default().left += 1);
        *if stratum.is_some() { &mut self.rows } else { &mut self.excluded } += 1;
        self.file.write_all(&stratum.unwrap_or(EXCLUDED).to_le_bytes())
    }

    /// Lines the rows up by stratum, and takes `size` of them at even steps from a random start. Each stratum so gets
    /// its share to within one row, and every row has the same chance.
    pub fn draw(mut self, size: u64, seed: u64) -> io::Result<Draw> {
        let (mut rng, size) = (Rng::new(seed), size.min(self.rows));
        let mut progress = u128::from(rng.below(self.rows));
        for stratum in self.strata.values_mut() {
            progress += u128::from(stratum.left) * u128::from(size);
            stratum.wanted = (progress / u128::from(self.rows)) as u64;
            progress %= u128::from(self.rows);
        }
        let mut file = self.file.into_inner()?;
        file.rewind()?;
        Ok(Draw { file: BufReader::new(file), strata: self.strata, rng })
    }
}

pub(super) struct Draw {
    file: BufReader<File>,
    strata: BTreeMap<u32, Stratum>,
    rng: Rng,
}

impl Draw {
    pub fn picks_next(&mut self) -> io::Result<bool> {
        let mut entry = [0; 4];
        self.file.read_exact(&mut entry)?;
        let Some(stratum) = self.strata.get_mut(&u32::from_le_bytes(entry)) else { return Ok(false) };
        let is_picked = self.rng.below(stratum.left) < stratum.wanted;
        (stratum.left, stratum.wanted) = (stratum.left - 1, stratum.wanted - u64::from(is_picked));
        Ok(is_picked)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stratum_gets_its_share_and_each_row_the_same_chance() {
        let strata = [Some(7), Some(1), None, Some(7), Some(7), Some(3), Some(7), Some(1), Some(7), Some(1), Some(7)];
        let mut times_picked = [0; 11];
        for seed in 0..1000 {
            let mut index = StrataIndex::new().unwrap();
            strata.iter().for_each(|stratum| index.count(*stratum).unwrap());
            let mut draw = index.draw(5, seed).unwrap();
            let picked: Vec<_> = (0..strata.len()).filter(|_| draw.picks_next().unwrap()).collect();
            assert_eq!((picked.len(), picked.iter().filter(|row| strata[**row] == Some(7)).count()), (5, 3));
            picked.iter().for_each(|row| times_picked[*row] += 1);
        }
        for (times, stratum) in times_picked.iter().zip(strata) {
            assert!(if stratum.is_some() { (440..560).contains(times) } else { *times == 0 }, "{times_picked:?}");
        }
    }
}
