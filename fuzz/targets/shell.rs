//! Any line is read or refused. Any text, once quoted, is one word and no command.
#![no_main]

use assay_syntax::{
    AbsolutePath,
    shell::{Fit, Operands, Pattern, Replacement, Surroundings, quote, read, split},
    splice,
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let folder = AbsolutePath::parse("/p");
    let surroundings = Surroundings {
        folder: folder.as_ref(),
        home: Some("/home/me"),
    };
    if !text.contains('\0') {
        let words = split(&format!("echo {}", quote(text)));
        assert_eq!(words.unwrap(), ["echo", text]);
    }

    let Ok(line) = read(text, surroundings) else {
        return;
    };
    assert_eq!(line.events().len(), 2 * line.parts.len());
    let pattern = Pattern::parse("git push --force").unwrap();
    let replacement = Replacement::parse("git push --force-with-lease").unwrap();
    for (position, part) in line.parts.iter().enumerate() {
        if let Some(command) = part.command() {
            command.places(Operands::All, folder.as_ref());
        }
        if pattern.fit(&line, position) != Fit::No
            && let Some(changes) = replacement.changes(&pattern, &line, position)
            && let Some(fixed) = splice(text, changes)
        {
            assert!(fixed.contains("--force-with-lease"));
        }
    }
});
