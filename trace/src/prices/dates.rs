//! Dates and times as users and spreadsheets write them. One without a zone is in UTC.

use gloudsim_engine::Time;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime;
use jiff::tz::Offset;

const PLAIN: &[&str] = &["%Y %m %d", "%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];
const DAY_FIRST: &[&str] = &["%d %m %y", "%d %m %Y"];
const MONTH_FIRST: &[&str] = &["%m %d %y", "%m %d %Y"];
const CLOCKS: &[&str] = &[" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""];

/// Unix seconds from 1973 on. A smaller number is more likely a spreadsheet's day or a date without separators.
const UNIX_SECONDS: std::ops::Range<f64> = 1e8..4e9;

fn since_epoch(instant: Timestamp) -> Option<Time> {
    Time::try_from_f64(instant.as_microsecond() as f64 / 1e6).ok()
}

/// The instant that `text` means, if a date of three numbers that ends in the year is in one of the `orders`.
fn read(text: &str, orders: &[&str]) -> Option<Time> {
    let text = text.trim().trim_end_matches("UTC").trim_end();
    let civil = |time: DateTime| since_epoch(Offset::UTC.to_timestamp(time).ok()?);
    if let Ok(instant) = text.parse() {
        return since_epoch(instant);
    }
    if let Ok(time) = text.parse() {
        return civil(time);
    }
    if let Ok(seconds) = text.parse::<f64>() {
        return UNIX_SECONDS.contains(&seconds).then(|| Time::from_f64(seconds));
    }
    let words: Vec<_> = text.split(['/', '.', '-', ',', ' ']).filter(|word| !word.is_empty()).collect();
    let spaced = words.join(" ");
    let mut formats =
        PLAIN.iter().chain(orders).flat_map(|date| CLOCKS.iter().map(move |clock| format!("{date}{clock}")));
    formats.find_map(|format| civil(strtime::parse(format, &spaced).ok()?.to_datetime().ok()?))
}

/// Reads a column of times, each with its line. Whether the day or the month comes first is settled by the whole
/// column, and is an error where that leaves it open.
pub fn parse_column<L: Copy>(texts: &[(L, String)]) -> Result<Vec<Time>, (L, String)> {
    let all = |orders| -> Result<Vec<Time>, usize> {
        texts.iter().enumerate().map(|(index, (_, text))| read(text, orders).ok_or(index)).collect()
    };
    let fault = |index: usize, problem: &str| Err((texts[index].0, format!("time {:?} {problem}", texts[index].1)));
    if let Ok(times) = all(&[]) {
        return Ok(times);
    }
    match (all(DAY_FIRST), all(MONTH_FIRST)) {
        (Ok(one), Ok(other)) => match one.iter().zip(&other).position(|(a, b)| a != b) {
            Some(index) => fault(index, "could have the day or the month first; write it like 2010-07-11"),
            None => Ok(one),
        },
        (Ok(times), _) | (_, Ok(times)) => Ok(times),
        (Err(one), Err(other)) => fault(one.max(other), "is not a date like 2010-07-11 or 2010-07-11 14:30:00"),
    }
}

/// Reads one date or time, such as `2010-07-11` or `2016-04-24T21:11:06Z`, as seconds since the Unix epoch.
pub fn parse_time(text: &str) -> Result<Time, String> {
    parse_column(&[((), text.to_owned())]).map(|times| times[0]).map_err(|((), problem)| problem)
}

/// Writes an instant in UTC, to the second.
pub fn format_time(time: Time) -> String {
    Timestamp::from_second((time.0 / 1_000_000) as i64).map_or_else(|_| time.to_string(), |instant| instant.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_agree() {
        let spellings = [
            "2010-07-21 14:30:00",
            "2010-07-21T16:30:00.000+02:00",
            "2010-07-21 14:30 UTC",
            "2010/7/21 14:30",
            "21.07.2010 14:30",
            "7/21/10 2:30 PM",
            "21-Jul-2010 14:30:00",
            "July 21, 2010 14:30",
            "1279722600",
        ];
        for text in spellings {
            assert_eq!(parse_time(text).map(format_time).as_deref(), Ok("2010-07-21T14:30:00Z"), "{text}");
        }
    }

    #[test]
    fn the_column_settles_the_order_of_day_and_month() {
        let column = |second: &str| parse_column(&[(1, "01/02/2010".into()), (2, second.into())]);
        assert_eq!(column("13/02/2010").unwrap()[0], parse_time("2010-02-01").unwrap());
        assert_eq!(column("01/13/2010").unwrap()[0], parse_time("2010-01-02").unwrap());
        assert!(matches!(column("01/03/2010"), Err((1, problem)) if problem.contains("day or the month")));
        assert!(matches!(column("40000"), Err((2, _))));
    }
}
