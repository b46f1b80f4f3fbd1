//! The rows of a table that hold no data: units under the header, and totals or statistics of the other rows.

use super::{is_missing, is_number, name_of};
use crate::text::is_among;

const UNITS: &str = "ms msec millis milliseconds s sec secs seconds us microseconds ns nanoseconds pct tok toks tokens \
                     tok_s tokens_s req_s 1_s count w mb_s";
const TOTALS: &str =
    "total totals subtotal sum overall summe gesamt somme suma totale totaal итого 合计 总计 合計 합계";
const STATISTICS: &str = "mean average avg median geomean gmean stdev std stddev stdevp stderr sd se sem mad iqr \
                          deviation variance var cv cov rsd min max minimum maximum range spread count ci confidence \
                          percentile pctl quantile quartile summary σ mittelwert mittel durchschnitt mw stdabw stabw \
                          stabwn standardabweichung abw abweichung varianz ki anzahl moyenne médiane écart ic media \
                          mediana promedio desviación média desvio gemiddelde среднее медиана 平均 平均值 平均値 中位数 \
                          中央値 标准差 標準偏差 最大 最小 最大值 最小值 最大値 最小値 평균 표준편차";
/// They may stand beside those words, and alone make no summary.
const QUALIFIERS: &str = "grand standard dev error err geometric trimmed rel relative sample interval lower upper low \
                          high half width of all the runs requests n s p th type estándar padrão";
const MAX_LABEL_BYTES: usize = 60;

pub fn is_unit(cell: &str) -> bool {
    cell.len() <= MAX_LABEL_BYTES && is_among(UNITS, &name_of(cell))
}

/// Some of its cells may be units that are not known here, which are short too. A dash stands for no unit.
pub fn is_units_row<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> bool {
    let mut filled = cells.filter(|cell| !cell.is_empty());
    let may_be_unit = |cell: &str| is_unit(cell) || (cell.chars().count() <= 5 && !is_number(cell));
    (filled.clone().any(is_unit) || filled.clone().all(|cell| ["-", "–", "—"].contains(&cell)))
        && filled.all(may_be_unit)
}

fn is_label_of(vocabulary: impl Fn(&str) -> bool, cell: &str) -> bool {
    // `5 min` is a value, and `95% CI` is not.
    if cell.len() > MAX_LABEL_BYTES || (is_number(cell) && !cell.contains('%')) {
        return false;
    }
    let name = name_of(cell);
    let mut words = name.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.clone().any(&vocabulary) && words.all(|word| vocabulary(word) || is_among(QUALIFIERS, word) || is_unit(word))
}

pub fn is_total_label(cell: &str) -> bool {
    is_label_of(|word| is_among(TOTALS, word), cell)
}

/// As `Total`, `Std. Dev.`, `CI95` and `p50` are.
pub fn is_summary_label(cell: &str) -> bool {
    let is_percentile =
        is_like_percentile(cell) && cell.len() > 2 && (!cell[1..].starts_with('0') || &cell[1..] == "05");
    is_percentile || is_label_of(|word| is_among(TOTALS, word) || is_among(STATISTICS, word), cell)
}

/// A `p` and a number, as ids may be too.
pub fn is_like_percentile(cell: &str) -> bool {
    let is_rank = |rank: &str| !rank.is_empty() && rank.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    cell.strip_prefix(['p', 'P']).is_some_and(is_rank)
}

/// Such a label, and then only numbers.
pub fn is_summary_row<'a>(cells: impl Iterator<Item = &'a str>) -> bool {
    let mut filled = cells.filter(|cell| !is_missing(cell)).peekable();
    filled.next().is_some_and(is_summary_label) && filled.peek().is_some() && filled.all(is_number)
}
