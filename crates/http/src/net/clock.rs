//! The run's clock, the kernel's receive times on it, and a timer finer than a millisecond.

use std::time::{Duration, Instant, SystemTime};

#[cfg(target_os = "linux")]
pub(crate) use linux::{Stamping, Timer};
#[cfg(not(target_os = "linux"))]
pub(crate) use portable::{Stamping, Timer};
use tailmark_core::Nanos;

/// The wall clock is taken to have been set when it is this far from where it should be.
const STEP: Nanos = Nanos::from_micros(50);

/// Monotonic time since a run began.
pub(crate) struct Stopwatch {
    origin: Instant,
    /// Kernel stamps are wall-clock times, and bytes that wait to be read may have theirs from before a step.
    era: ClockEpoch,
    earlier_era: Option<ClockEpoch>,
    /// When the wall clock was last seen where it should be.
    checked: Nanos,
}

/// The time between two steps of the wall clock.
#[derive(Clone, Copy)]
struct ClockEpoch {
    wall_origin: Nanos,
    /// It began no sooner, and ended no later.
    since: Nanos,
    until: Nanos,
}

impl ClockEpoch {
    /// `None` for a stamp that can't have been made in it by `now`.
    fn place(self, stamp: Nanos, now: Nanos) -> Option<Nanos> {
        let possible = self.wall_origin + self.since - STEP..=self.wall_origin + self.until.min(now) + STEP;
        possible.contains(&stamp).then(|| (stamp - self.wall_origin).min(now))
    }
}

fn wall_clock() -> Nanos {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or(Duration::ZERO).into()
}

impl Stopwatch {
    pub fn since(origin: Instant) -> Self {
        let era = ClockEpoch { wall_origin: wall_origin(origin), since: Nanos::ZERO, until: Nanos::MAX };
        Self { origin, era, earlier_era: None, checked: Nanos::ZERO }
    }

    pub fn now(&self) -> Nanos {
        self.origin.elapsed().into()
    }

    /// The time now, after following any step of the wall clock.
    pub fn checked_now(&mut self) -> Nanos {
        let now = self.now();
        if let Some(era) = self.new_era(now) {
            (self.era, self.earlier_era) = (era, Some(ClockEpoch { until: now, ..self.era }));
        }
        self.checked = now;
        now
    }

    /// A kernel stamp on this clock. `None` for one that fits no known setting of the wall clock, or fits two.
    pub fn place(&self, stamp: Nanos, now: Nanos) -> Option<Nanos> {
        let fresh = self.era.place(stamp, now).filter(|at| now - *at <= STEP);
        let by_era = || {
            let eras = [self.new_era(now), Some(self.era), self.earlier_era];
            let mut times = eras.into_iter().filter_map(|era| era?.place(stamp, now));
            times.next().filter(|_| times.next().is_none())
        };
        fresh.or_else(by_era)
    }

    /// If the wall clock has been set since it was last checked.
    fn new_era(&self, now: Nanos) -> Option<ClockEpoch> {
        let has_moved = |wall_origin: &Nanos| wall_origin.0.abs_diff(self.era.wall_origin.0) > STEP.0;
        // One reading is also off where the thread was interrupted before it.
        let measured = has_moved(&(wall_clock() - now)).then(|| wall_origin(self.origin));
        measured.filter(has_moved).map(|wall_origin| ClockEpoch { wall_origin, since: self.checked, until: Nanos::MAX })
    }
}

/// `origin` by the wall clock as it is set now. Of a few tries, the quickest was not interrupted.
fn wall_origin(origin: Instant) -> Nanos {
    let tries = [(); 5].map(|()| {
        let (before, wall, after) = (Nanos::from(origin.elapsed()), wall_clock(), Nanos::from(origin.elapsed()));
        (after - before, wall - Nanos(before.0.midpoint(after.0)))
    });
    tries.into_iter().min().map_or(Nanos::ZERO, |(_, wall_origin)| wall_origin)
}

#[cfg(target_os = "linux")]
mod linux {
    use std::io::{self, IoSliceMut, Write};
    use std::net::{Ipv4Addr, TcpListener, TcpStream};
    use std::os::fd::{AsFd, AsRawFd};
    use std::time::Duration;

    use mio::unix::SourceFd;
    use mio::{Interest, Registry, Token};
    use nix::sys::socket::{ControlMessageOwned, MsgFlags, TimestampingFlag, recvmsg, setsockopt, sockopt};
    use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
    use tailmark_core::Nanos;

    /// Proof that this kernel stamps TCP segments. It stamps only while some socket asks, so this holds one that does.
    pub(crate) struct Stamping {
        _asking: TcpStream,
    }

    impl Stamping {
        /// Stamping starts a moment after it is first asked for, and some sandboxes take the option and never stamp.
        pub fn start() -> Option<Self> {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).ok()?;
            let asking = TcpStream::connect(listener.local_addr().ok()?).ok()?;
            let (mut sender, _) = listener.accept().ok()?;
            sender.set_nodelay(true).and(asking.set_read_timeout(Some(Duration::from_secs(1)))).ok()?;
            Self::ask(&asking).ok()?;
            for _ in 0..200 {
                sender.write_all(&[0]).ok()?;
                if Self::receive(&asking, &mut [0]).ok()?.1.is_some() {
                    return Some(Self { _asking: asking });
                }
                std::thread::sleep(Duration::from_millis(1));
            }
            None
        }

        pub fn ask(socket: &impl AsFd) -> io::Result<()> {
            Ok(setsockopt(socket, sockopt::ReceiveTimestampns, &true)?)
        }

        /// From now on the kernel notes when the last byte of each write leaves. The socket must have been asked.
        pub fn ask_for_sends(socket: &impl AsFd) -> io::Result<()> {
            let flags = TimestampingFlag::SOF_TIMESTAMPING_TX_SOFTWARE | TimestampingFlag::SOF_TIMESTAMPING_OPT_TSONLY;
            Ok(setsockopt(socket, sockopt::Timestamping, &flags)?)
        }

        /// Takes the oldest such note. Its wall-clock time is zero where the kernel gave none.
        pub fn next_send(socket: &impl AsRawFd) -> Option<Nanos> {
            Self::receive_with(socket, &mut [], MsgFlags::MSG_ERRQUEUE).ok().map(|(_, stamp)| stamp.unwrap_or_default())
        }

        /// The bytes read, and the wall-clock time of the newest segment among them.
        pub fn receive(socket: &impl AsRawFd, buffer: &mut [u8]) -> io::Result<(usize, Option<Nanos>)> {
            Self::receive_with(socket, buffer, MsgFlags::empty())
        }

        fn receive_with(
            socket: &impl AsRawFd,
            buffer: &mut [u8],
            flags: MsgFlags,
        ) -> io::Result<(usize, Option<Nanos>)> {
            #[repr(align(8))]
            struct Control([u8; 128]);
            let (mut control, mut parts) = (Control([0; 128]), [IoSliceMut::new(buffer)]);
            let message = recvmsg::<()>(socket.as_raw_fd(), &mut parts, Some(&mut control.0), flags)?;
            let stamp = message.cmsgs().into_iter().flatten().find_map(|control| match control {
                ControlMessageOwned::ScmTimestampns(stamp) => Some(Duration::from(stamp).into()),
                _ => None,
            });
            Ok((message.bytes, stamp))
        }
    }

    /// `epoll_wait` counts in milliseconds, so a timerfd ends the wait instead.
    pub(crate) struct Timer {
        fd: TimerFd,
        set_for: Nanos,
    }

    impl Timer {
        pub fn new(registry: &Registry, token: Token) -> io::Result<Self> {
            let fd = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC)?;
            registry.register(&mut SourceFd(&fd.as_fd().as_raw_fd()), token, Interest::READABLE)?;
            Ok(Self { fd, set_for: Nanos::ZERO })
        }

        /// Makes the next poll end by `deadline`. Gives the timeout for that poll, and when it will end at the latest.
        pub fn wake_by(&mut self, deadline: Nanos, now: Nanos) -> io::Result<(Option<Duration>, Nanos)> {
            if deadline <= now {
                return Ok((Some(Duration::ZERO), now));
            }
            if self.set_for <= now || deadline < self.set_for {
                self.fd.set(Expiration::OneShot(Duration::from(deadline - now).into()), TimerSetTimeFlags::empty())?;
                self.set_for = deadline;
            }
            Ok((None, self.set_for))
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::io::{self, Read};
    use std::os::fd::AsFd;
    use std::time::Duration;

    use mio::net::TcpStream;
    use mio::{Registry, Token};
    use tailmark_core::Nanos;

    pub(crate) enum Stamping {}

    impl Stamping {
        pub fn start() -> Option<Self> {
            None
        }

        pub fn ask(_: &impl AsFd) -> io::Result<()> {
            Ok(())
        }

        pub fn ask_for_sends(_: &impl AsFd) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub fn next_send(_: &TcpStream) -> Option<Nanos> {
            None
        }

        pub fn receive(mut socket: &TcpStream, buffer: &mut [u8]) -> io::Result<(usize, Option<Nanos>)> {
            Ok((socket.read(buffer)?, None))
        }
    }

    /// kqueue's own timeout counts in nanoseconds.
    pub(crate) struct Timer;

    impl Timer {
        pub fn new(_: &Registry, _: Token) -> io::Result<Self> {
            Ok(Self)
        }

        pub fn wake_by(&mut self, deadline: Nanos, now: Nanos) -> io::Result<(Option<Duration>, Nanos)> {
            Ok((Some((deadline - now).into()), deadline.max(now)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_keeps_its_time_before_and_after_a_step_whether_or_not_that_was_seen() {
        let (ms, hour) = (Nanos::from_millis, Nanos::from_secs(3600));
        for (is_forward, was_seen) in [(true, true), (true, false), (false, true), (false, false)] {
            let mut clock = Stopwatch::since(Instant::now() - Duration::from_secs(2));
            let after = clock.era.wall_origin;
            let before = if is_forward { after - hour } else { after + hour };
            (clock.era.wall_origin, clock.checked) = (before, ms(1000));
            let now = if was_seen { clock.checked_now() } else { clock.now() };
            assert_eq!(clock.place(before + ms(900), now), Some(ms(900)));
            assert!(clock.place(after + ms(1500), now).unwrap().0.abs_diff(ms(1500).0) <= STEP.0);
            assert_eq!(clock.place(after + hour + hour, now), None);
        }
    }

    #[test]
    fn a_stamp_that_may_be_from_before_or_after_a_small_step_is_not_used() {
        let ms = Nanos::from_millis;
        let mut clock = Stopwatch::since(Instant::now() - Duration::from_secs(2));
        let after = clock.era.wall_origin;
        (clock.era.wall_origin, clock.checked) = (after - ms(30), ms(1000));
        let seen = clock.checked_now();
        assert_eq!(clock.place(after + ms(1500), seen), None);
        std::thread::sleep(Duration::from_millis(100));
        assert!(clock.place(after + seen + ms(50), clock.now()).is_some());
    }
}
