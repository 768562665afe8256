//! Dates and times of day, universal and local.

use super::c_library;
use super::time::os_seconds;
use purlin_runtime::bif;
use purlin_term::{Atom, Error, Result, Term};

type Date = (i64, i64, i64);
type Time = (i64, i64, i64);
type DateTime = (Date, Time);

const SECONDS_PER_DAY: i64 = 86_400;
/// The calendar repeats every 400 years.
const DAYS_PER_ERA: i64 = 146_097;
/// From 1 March of the year 0 to 1 January 1970.
const EPOCH_DAYS: i64 = 719_468;
/// The first year that the OS is asked about.
const FIRST_LOCAL_YEAR: i64 = 1902;

/// Days since 1970. Years start in March here, which puts the leap day last.
fn days_of((year, month, day): Date) -> i64 {
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let (era, year) = (year.div_euclid(400), year.rem_euclid(400));
    era * DAYS_PER_ERA + year * 365 + year / 4 - year / 100 + (153 * month + 2) / 5 + day - 1 - EPOCH_DAYS
}

fn date_of(days: i64) -> Date {
    let days = days + EPOCH_DAYS;
    let (era, day) = (days.div_euclid(DAYS_PER_ERA), days.rem_euclid(DAYS_PER_ERA));
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (year * 365 + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let (year, day) = (era * 400 + year, day - (153 * month + 2) / 5 + 1);
    if month < 10 { (year, month + 3, day) } else { (year + 1, month - 9, day) }
}

fn seconds_of((date, (hour, minute, second)): DateTime, first_year: i64) -> Result<i64> {
    let in_range = (first_year..i32::MAX.into()).contains(&date.0)
        && matches!((date.1, date.2, hour, minute, second), (1..=12, 1..=31, 0..24, 0..60, 0..60));
    let days = in_range.then(|| days_of(date)).filter(|&days| date_of(days) == date).ok_or(Error::Badarg)?;
    Ok(days * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second)
}

#[bif(erlang:posixtime_to_universaltime/1, effect = Pure, needs = Nothing)]
fn date_time_of(seconds: i64) -> DateTime {
    let time = seconds.rem_euclid(SECONDS_PER_DAY);
    (date_of(seconds.div_euclid(SECONDS_PER_DAY)), (time / 3600, time / 60 % 60, time % 60))
}

#[bif(erlang:universaltime_to_posixtime/1, effect = Pure, needs = Nothing)]
fn posix_time_of(universal: DateTime) -> Result<i64> {
    seconds_of(universal, 1600)
}

fn local_at(seconds: i64) -> Result<DateTime> {
    Ok(date_time_of(seconds + c_library::offset_at(seconds).ok_or(Error::Badarg)?))
}

#[bif(erlang:universaltime_to_localtime/1, effect = Reads, needs = Nothing)]
fn to_local(universal: DateTime) -> Result<DateTime> {
    local_at(seconds_of(universal, FIRST_LOCAL_YEAR)?)
}

#[bif(erlang:localtime_to_universaltime/2, effect = Reads, needs = Nothing)]
fn to_universal(local: DateTime, is_summer: Term) -> Result<DateTime> {
    let is_summer = if is_summer == Atom::UNDEFINED { None } else { Some(is_summer.decode()?) };
    seconds_of(local, FIRST_LOCAL_YEAR)?;
    c_library::seconds_at(local.0, local.1, is_summer).map(date_time_of).ok_or(Error::Badarg)
}

#[bif(erlang:universaltime/0, effect = Reads, needs = Nothing)]
fn universaltime() -> DateTime {
    date_time_of(os_seconds())
}

#[bif(erlang:localtime/0, effect = Reads, needs = Nothing)]
fn localtime() -> Result<DateTime> {
    local_at(os_seconds())
}

#[bif(erlang:date/0, effect = Reads, needs = Nothing)]
fn date() -> Result<Date> {
    Ok(localtime()?.0)
}

#[bif(erlang:time/0, effect = Reads, needs = Nothing)]
fn time() -> Result<Time> {
    Ok(localtime()?.1)
}
