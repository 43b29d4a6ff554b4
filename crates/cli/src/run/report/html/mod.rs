//! `--html`: one page with its data inside, so that it can be opened or shared as it is.
//!
//! Traces hold text from anyone. That text cannot end the element that holds the data, and the
//! script puts it into the page only as text.

mod changes;
mod data;

use std::io::{self, Write};

use crate::run::results::Report;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
/// One script, in which each part calls only those before it. A change of view reaches the last as an event.
const SCRIPT_PARTS: [&str; 9] = [
    include_str!("script/elements.js"),
    include_str!("script/data.js"),
    include_str!("script/view.js"),
    include_str!("script/search.js"),
    include_str!("script/summary.js"),
    include_str!("script/values.js"),
    include_str!("script/timeline.js"),
    include_str!("script/list.js"),
    include_str!("script/main.js"),
];

/// Writes the page.
pub(super) fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{}", PAGE.replace("/* style */", STYLE))?;
    write!(out, r#"<script id="data" type="application/json">"#)?;
    data::write(report, &mut InScript(out))?;
    writeln!(out, "</script>")?;
    writeln!(
        out,
        "<script>\n\"use strict\";\n{}</script>",
        SCRIPT_PARTS.join("\n")
    )?;
    writeln!(out, "</body>\n</html>")
}

/// Passes JSON on with every `<` escaped, so that it cannot end its `<script>` element.
///
/// In JSON a `<` can stand only in a string, where its escape means the same.
struct InScript<'a>(&'a mut dyn Write);

impl Write for InScript<'_> {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        for (position, part) in text.split(|byte| *byte == b'<').enumerate() {
            if position > 0 {
                self.0.write_all(br"\u003c")?;
            }
            self.0.write_all(part)?;
        }
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
