//! Any bytes give traces or problems, and each call ends at most once, after it began.
#![no_main]

use assay_engine::json::Text;
use assay_traces::{Checker, Event};

struct Order;

impl Checker for Order {
    /// Whether each call has ended.
    type Trace = Vec<bool>;
    type Report = ();

    fn open(&self, _: Option<Text>, line: usize) -> Vec<bool> {
        assert!(line > 0);
        Vec::new()
    }

    fn feed(&self, ended: &mut Vec<bool>, event: Event) {
        match event {
            Event::Said(message) => assert!(!message.text.is_empty()),
            Event::Began(_) => ended.push(false),
            Event::Ended(call, _) => assert!(!std::mem::replace(&mut ended[call], true)),
        }
    }

    fn close(&self, _: Vec<bool>) {}

    fn advance(&self, _: usize) {}
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| drop(assay_traces::read(input, &Order)));
