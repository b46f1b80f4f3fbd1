//! Lists of numbers, in which a comma may also have been meant to group thousands.

use crate::{ParseResult, bail, ensure};

/// The items between its commas. `1,024` and `1,500` are refused; `1,128`, `50,100` and `1, 500` are lists.
pub fn split_numbers(text: &str) -> ParseResult<Vec<&str>> {
    let items: Vec<_> = text.split(',').collect();
    let number = |at: Option<usize>| items.get(at?)?.trim().parse::<f64>().ok();
    for (at, pair) in items.windows(2).enumerate() {
        let (head, tail) = (pair[0].trim(), pair[1].split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default());
        let (Ok(thousands @ 1..1000), Ok(rest), 3) = (head.parse::<u32>(), tail.parse::<u32>(), tail.len()) else {
            continue;
        };
        let joined = 1000 * thousands + rest;
        let is_likely =
            joined.is_power_of_two() || (!rest.is_power_of_two() && (thousands < 10 || rest > 20 * thousands));
        // As one number it would have to fit between its neighbours, and its first part would not.
        let fits = number(at.checked_sub(1)).is_none_or(|before| (thousands.into()..joined.into()).contains(&before))
            && number(Some(at + 2)).is_none_or(|after| after > joined.into());
        ensure!(rest >= 100, "a comma separates values; write {joined} without separators");
        if is_likely && fits {
            bail!(
                "{head},{tail} may be one number or two; write {joined} without separators, or a list with a space \
                 after the comma, as in '{head}, {tail}'"
            );
        }
    }
    Ok(items.into_iter().map(str::trim).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grouped_thousands_are_not_taken_for_lists() {
        for text in ["1,024", "1,500", "2,500.5", "8,192", "16,384", "12,500", "512,1,024", "500,1,500", "1,500,3000"] {
            assert!(split_numbers(text).is_err_and(|error| error.message.contains("without separators")), "{text}");
        }
        for text in ["8", "1,2", "1,128", "50,100", "256,512", "1,10,100", "1,100,1000", "5,200,5", "1, 500", "1,0.125"]
        {
            assert_eq!(split_numbers(text).map(|items| items.len()), Ok(text.split(',').count()), "{text}");
        }
    }
}
