//! The calls of a stdio client that wait for running calls.
//!
//! They wait apart from the thread that reads the client, so that they hold up no other message.

use std::{sync::Arc, time::Duration};

use parking_lot::{Condvar, Mutex};

use crate::proxy::route::Waiting;

/// A waiting call, with the line that it came in.
pub(super) struct WaitingLine {
    pub(super) waiting: Waiting,
    pub(super) line: Vec<u8>,
}

#[derive(Default)]
pub(super) struct WaitingRoom {
    calls: Mutex<Vec<WaitingLine>>,
    alarm: Arc<Alarm>,
}

/// Cuts a sleep short, also one that has yet to begin.
#[derive(Default)]
struct Alarm {
    has_rung: Mutex<bool>,
    rung: Condvar,
}

impl Alarm {
    fn ring(&self) {
        *self.has_rung.lock() = true;
        self.rung.notify_one();
    }

    fn sleep(&self, time: Duration) {
        let mut has_rung = self.has_rung.lock();
        if !*has_rung {
            self.rung.wait_for(&mut has_rung, time);
        }
        *has_rung = false;
    }
}

impl WaitingRoom {
    pub(super) fn add(&self, call: WaitingLine) {
        let alarm = self.alarm.clone();
        call.waiting.place.wake_with(move || alarm.ring());
        self.calls.lock().push(call);
        self.alarm.ring();
    }

    /// Blocks until a call is to be decided again, and takes it out. Only one thread may ask.
    pub(super) fn next_due(&self) -> WaitingLine {
        loop {
            let mut shortest = Duration::MAX;
            let mut calls = self.calls.lock();
            for (position, call) in calls.iter().enumerate() {
                match call.waiting.place.pause() {
                    Some(pause) => shortest = shortest.min(pause),
                    None => return calls.remove(position),
                }
            }
            drop(calls);
            self.alarm.sleep(shortest);
        }
    }
}
