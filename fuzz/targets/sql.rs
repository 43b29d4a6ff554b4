//! Any text is read or refused, in each dialect. A new limit changes no kind and no table.
#![no_main]

use assay_syntax::{
    splice,
    sql::{Dialect, read},
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for name in Dialect::NAMES {
        let dialect = Dialect::named(name).unwrap();
        let Ok(facts) = read(text, dialect) else {
            continue;
        };
        let changes = facts.limits.iter().filter_map(|limit| limit.set_to(7));
        let fixed = splice(text, changes.collect()).unwrap();
        // A fix that does not parse is dropped when it is judged again.
        if let Ok(fixed_facts) = read(&fixed, dialect) {
            assert_eq!(fixed_facts.kinds, facts.kinds, "{name}");
            assert_eq!(fixed_facts.tables.len(), facts.tables.len(), "{name}");
        }
    }
});
