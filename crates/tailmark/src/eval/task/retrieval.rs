//! One fact to be found in a long text, among others of its form.
//!
//! An item follows from its number and length alone, and from no tokenizer, so every server is asked the same.
//! Whatever changes the text must change [`VERSION`].

use tailmark_analysis::eval::short_hash;
use tailmark_analysis::result::eval::{EvalItem, Scoring};
use tailmark_core::random::{Rng, mix};
use tailmark_util::text::grouped;

use super::file::Dataset;
use super::{Item, Question};

const VERSION: &str = "v1";
const CHARS_IN_A_TOKEN: usize = 4;
const DEPTHS: u64 = 5;
/// One sentence in so many gives another locker's code.
const DECOY_EVERY: u64 = 4;
const COLOURS: [&str; 16] = [
    "amber", "black", "blue", "brown", "copper", "golden", "green", "grey", "orange", "pink", "purple", "red",
    "silver", "violet", "white", "yellow",
];
const ANIMALS: [&str; 24] = [
    "badger", "bear", "camel", "crane", "deer", "dolphin", "eagle", "falcon", "fox", "goat", "heron", "horse", "lion",
    "lizard", "otter", "owl", "panda", "rabbit", "salmon", "seal", "swan", "tiger", "whale", "wolf",
];
const PEOPLE: [&str; 8] = ["porter", "night guard", "new clerk", "driver", "manager", "cleaner", "inspector", "cook"];
const DEEDS: [&str; 8] = ["swept", "locked", "painted", "checked", "measured", "opened", "tidied", "walked through"];
const PLACES: [&str; 8] = ["loading bay", "east hall", "cellar", "office", "yard", "canteen", "attic", "workshop"];
const TIMES: [&str; 6] = ["before dawn", "at noon", "after lunch", "in the rain", "late in the day", "as usual"];

pub(super) struct Needle {
    index: u64,
    locker: u64,
    code: u64,
    /// From 0 at the start to 1 at the end.
    depth: f64,
}

const LOCKERS: u64 = (COLOURS.len() * ANIMALS.len()) as u64;

fn locker(number: u64) -> String {
    format!("{} {}", COLOURS[number as usize % COLOURS.len()], ANIMALS[number as usize / COLOURS.len()])
}

fn fact(number: u64, code: u64) -> String {
    format!("The code of the {} locker is {code}. ", locker(number))
}

impl Needle {
    pub fn new(index: u64) -> Self {
        let mut rng = Rng::new(mix(1, index));
        let (locker, code) = (rng.below(LOCKERS), 10_000 + rng.below(90_000));
        Self { index, locker, code, depth: ((index % DEPTHS) as f64 + rng.uniform()) / DEPTHS as f64 }
    }

    pub fn prompt(&self, tokens: u32) -> String {
        let question = format!("\n\nWhat is the code of the {} locker? Reply with the code only.", locker(self.locker));
        let mut text = String::from("Read this log of a warehouse.\n\n");
        let mut own = Some(fact(self.locker, self.code));
        let length = (tokens as usize * CHARS_IN_A_TOKEN).saturating_sub(question.len());
        let mut rng = Rng::new(mix(2, self.index));
        while text.len() < length || own.is_some() {
            if let Some(fact) = own.take_if(|_| text.len() as f64 >= self.depth * length as f64) {
                text += &fact;
            } else if rng.below(DECOY_EVERY) == 0 {
                // A locker that comes up again has the same code, and none has the one that is asked for.
                let other = (self.locker + 1 + rng.below(LOCKERS - 1)) % LOCKERS;
                text += &fact(other, 10_000 + (self.code - 10_000 + 1 + mix(self.index, other) % 89_999) % 90_000);
            } else {
                let [who, did, place, when] =
                    [&PEOPLE[..], &DEEDS, &PLACES, &TIMES].map(|words| words[rng.below(words.len() as u64) as usize]);
                text += &format!("The {who} {did} the {place} {when}. ");
            }
        }
        format!("{}{question}", text.trim_end())
    }
}

pub(super) fn dataset(items: usize, tokens: u32) -> Dataset {
    let item = |index: u64| {
        let from = index % DEPTHS * 100 / DEPTHS;
        let record = EvalItem {
            id: (index + 1).to_string(),
            key: short_hash(&format!("retrieval {VERSION} {tokens} {index}")),
            group: Some(format!("depth {from}-{}%", from + 100 / DEPTHS)),
            expected: vec![Needle::new(index).code.to_string()],
            ..EvalItem::default()
        };
        Item { question: Question::Retrieval { index, tokens }, worked: None, record }
    };
    Dataset {
        name: format!("{VERSION}, about {} tokens", grouped(tokens.into())),
        sha256: None,
        scoring: Scoring::Numeric,
        items: (0..items as u64).map(item).collect(),
        warnings: Vec::new(),
    }
}
