//! Decides when a connection has waited long enough for its caller.

use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, Sleep, sleep};
use tokio_util::sync::WaitForCancellationFuture;

use super::activity::Phase;
use super::lifecycle::Lifecycle;
use super::socket::Socket;

/// From a request's first byte to the end of its headers.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(10);

/// Longer than Traefik (90 s) and nginx (60 s) keep an idle connection, so that they close first.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// Only a write shows whether a half-closed caller is still there, so silence has a limit.
pub(super) const HALF_CLOSED_TIMEOUT: Duration = Duration::from_secs(60);

/// What a caller gets at shutdown. Closing at once would cross a request that is on its way.
const LAST_CALL: Duration = Duration::from_secs(1);

pub(super) enum Action {
    /// Close once the answers in progress have left.
    Dismiss,
    RefuseSlowHead,
    /// Close now.
    Cut,
}

/// A wait that has a limit. Its number counts requests or writes, so progress starts a new wait.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wait {
    Request(usize),
    Head(usize),
    /// For something to send to a caller that may have gone.
    Output(usize),
    /// For a subscriber to take the end of its stream.
    Subscriber(usize),
}

pub(super) struct Watchdog<'a> {
    socket: &'a Socket,
    lifecycle: &'a Lifecycle,
    draining: Pin<Box<WaitForCancellationFuture<'a>>>,
    closing: Pin<Box<WaitForCancellationFuture<'a>>>,
    has_sent_goaway: bool,
    half_closed: Option<SemaphorePermit<'a>>,
    timer: Pin<Box<Sleep>>,
    timed: Option<(Wait, Duration)>,
}

impl<'a> Watchdog<'a> {
    pub(super) fn new(socket: &'a Socket, lifecycle: &'a Lifecycle) -> Self {
        Self {
            socket,
            lifecycle,
            draining: Box::pin(lifecycle.draining.cancelled()),
            closing: Box::pin(lifecycle.closing.cancelled()),
            has_sent_goaway: false,
            half_closed: None,
            timer: Box::pin(sleep(IDLE_TIMEOUT)),
            timed: None,
        }
    }

    /// Call it after each poll of the connection, as nothing else tells it of the activity.
    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Action> {
        let activity = &*self.socket.activity;
        let is_draining = self.draining.as_mut().poll(cx).is_ready();
        // HTTP/2 can announce a close without crossing a request (RFC 9113, 6.8).
        if is_draining && activity.is_http2() && !mem::replace(&mut self.has_sent_goaway, true) {
            return Poll::Ready(Action::Dismiss);
        }

        let wait = match activity.phase() {
            Phase::Serving if self.has_caller_gone(cx) => return Poll::Ready(Action::Cut),
            _ if activity.is_subscriber() && self.closing.as_mut().poll(cx).is_ready() => {
                Wait::Subscriber(activity.writes())
            }
            Phase::Serving if self.half_closed.is_some() => Wait::Output(activity.writes()),
            Phase::Serving => return Poll::Pending,
            Phase::Idle(requests) => Wait::Request(requests),
            Phase::ReadingHead(requests) => Wait::Head(requests),
        };
        let (limit, action) = match wait {
            Wait::Request(_) if is_draining => (LAST_CALL, Action::Dismiss),
            Wait::Request(_) => (IDLE_TIMEOUT, Action::Dismiss),
            Wait::Head(_) if is_draining => (LAST_CALL, Action::Cut),
            Wait::Head(_) => (HEAD_TIMEOUT, Action::RefuseSlowHead),
            Wait::Output(_) => (HALF_CLOSED_TIMEOUT, Action::Cut),
            Wait::Subscriber(_) => (LAST_CALL, Action::Cut),
        };
        if self.timed.replace((wait, limit)) != self.timed {
            self.timer.as_mut().reset(Instant::now() + limit);
        }
        ready!(self.timer.as_mut().poll(cx));
        self.timed = None;
        Poll::Ready(action)
    }

    /// A caller that wants its answer closes its sending side right behind its request. One that
    /// does so in the middle of an event stream has hung up.
    fn has_caller_gone(&mut self, cx: &mut Context<'_>) -> bool {
        let activity = &self.socket.activity;
        if activity.is_http2() || self.half_closed.is_some() {
            return false;
        }
        match self.socket.poll_end_of_input(cx) {
            Poll::Pending => false,
            Poll::Ready(Ok(())) if !activity.is_sending_events() => {
                self.half_closed = self.lifecycle.half_closed.try_acquire().ok();
                self.half_closed.is_none()
            }
            Poll::Ready(_) => true,
        }
    }
}
