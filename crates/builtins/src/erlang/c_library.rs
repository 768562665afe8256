//! What the C library knows of the time zone and the processors.
#![allow(unsafe_code)]

fn blank() -> libc::tm {
    // SAFETY: its fields are integers and a pointer that may be null.
    unsafe { std::mem::zeroed() }
}

/// The seconds by which local time is ahead of UTC at a POSIX time.
pub fn offset_at(seconds: i64) -> Option<i64> {
    let mut fields = blank();
    // SAFETY: both pointers are valid, and nothing changes the environment while a node runs.
    let result = unsafe { libc::localtime_r(&seconds, &mut fields) };
    (!result.is_null()).then_some(fields.tm_gmtoff)
}

/// The POSIX time at which the local clock shows this date and time.
pub fn seconds_at(date: (i64, i64, i64), time: (i64, i64, i64), is_summer: Option<bool>) -> Option<i64> {
    let mut fields = libc::tm {
        tm_year: (date.0 - 1900) as i32,
        tm_mon: (date.1 - 1) as i32,
        tm_mday: date.2 as i32,
        tm_hour: time.0 as i32,
        tm_min: time.1 as i32,
        tm_sec: time.2 as i32,
        tm_isdst: is_summer.map_or(-1, i32::from),
        // Only success sets the weekday, which tells a failure from the last second of 1969.
        tm_wday: -1,
        ..blank()
    };
    // SAFETY: as above.
    let seconds = unsafe { libc::mktime(&mut fields) };
    (fields.tm_wday != -1).then_some(seconds)
}

/// The number of processors in the machine, and of those that are online.
pub fn processors() -> (i64, i64) {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { (libc::sysconf(libc::_SC_NPROCESSORS_CONF), libc::sysconf(libc::_SC_NPROCESSORS_ONLN)) }
}

/// A POSIX time as the local clock shows it, such as `Mon Jan  4 12:20:28 2027`.
pub fn time_text(seconds: i64) -> String {
    let (mut fields, mut text) = (blank(), [0u8; 64]);
    // SAFETY: the pointers are valid, and `strftime` writes no more than it is told.
    let length = unsafe {
        libc::localtime_r(&seconds, &mut fields);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), c"%a %b %e %T %Y".as_ptr(), &fields)
    };
    String::from_utf8_lossy(&text[..length]).into_owned()
}
