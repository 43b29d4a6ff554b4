//! `assay tools`, and reading the files that it writes.
//!
//! People review such a file and keep it under version control. So the same tools always give the
//! same text, with one value on a line, and a character that would not show is written as an escape.

use std::{
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use assay_engine::{ToolSchema, json::Json, object};
use assay_mcp::client::list_tools;
use assay_runtime::{policy_files, replay::ToolSchemas};

use crate::{
    Error, arguments,
    terminal::{self, GOOD, counted, paint, safe},
};

/// This is long because a package runner may first have to download the server.
const SERVER_TIMEOUT: Duration = Duration::from_secs(120);

/// Prints the server's tools, or writes them to a file, and gives the exit status.
pub(crate) fn tools(options: arguments::Tools) -> Result<u8, Error> {
    let mut tools = list(options.target)?;
    tools.sort_by_cached_key(|tool| tool.text("name").cloned());
    let mut text = String::new();
    write_value(&object! { "tools" => Json::list(&tools) }, "\n", &mut text);
    text.push('\n');
    let Some(path) = options.out else {
        terminal::print(&text)?;
        return Ok(0);
    };
    fs::write(&path, text)
        .map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
    announce(&path, &counted(tools.len(), "tool"))?;
    Ok(0)
}

/// The tools of a live server.
pub(crate) fn list(target: arguments::Target) -> Result<Vec<Json>, String> {
    list_tools(&target.endpoint(), SERVER_TIMEOUT)
        .map_err(|error| format!("cannot list the server's tools: {error}"))
}

/// Says that a file has been written, and what it holds.
pub(crate) fn announce(path: &Path, contents: &str) -> Result<(), Error> {
    terminal::print_styled(&format!(
        "{} {}: {}\n",
        paint(GOOD, "wrote"),
        safe(path.display()),
        contents
    ))
}

/// The schema of each tool in these files. `None` if no file is given.
pub(crate) fn schemas(paths: &[PathBuf]) -> Result<Option<ToolSchemas>, Error> {
    if paths.is_empty() {
        return Ok(None);
    }
    let mut schemas = ToolSchemas::default();
    for path in paths {
        for tool in read(path, terminal::warning)? {
            let (Some(name), Some(written)) = (tool.text("name"), tool.get("inputSchema")) else {
                continue;
            };
            match ToolSchema::new(written) {
                Some(schema) => {
                    schemas.insert(name.clone(), schema);
                }
                None => terminal::warning(&format!(
                    "the schema of `{name}` cannot be compiled, so no value is repaired by it"
                )),
            }
        }
    }
    Ok(Some(schemas))
}

/// Reads a `tools/list` result, the response around it, or the bare list. `warn` is told if it is
/// only one page of several.
pub(crate) fn read(path: &Path, warn: fn(&str)) -> Result<Vec<Json>, Error> {
    let source = policy_files::source(path, "")?;
    let listing = Json::parse_lenient(source.text.as_bytes()).map_err(|error| {
        let line = line_at(&source.text, error.offset);
        format!("{}:{line}: {error}", source.path)
    })?;
    let result = listing.get("result").unwrap_or(&listing);
    if result.given("nextCursor").is_some() {
        warn(&format!(
            "`{}` has a `nextCursor`, so the server has further pages of tools; `assay tools` \
             writes them all",
            source.path
        ));
    }
    let list = result.get("tools").unwrap_or(result);
    if let Some(tools) = list.as_array()
        && tools.iter().all(|tool| tool.str("name").is_some())
    {
        return Ok(tools.to_vec());
    }
    Err(Error::Other(format!(
        "`{}` is not a `tools/list` result: expected {{\"tools\": [{{\"name\": …}}]}}",
        source.path
    )))
}

/// The number of the line that holds the byte at `offset`, from 1.
pub(crate) fn line_at(text: &str, offset: usize) -> usize {
    let before = text.bytes().take(offset);
    1 + before.filter(|byte| *byte == b'\n').count()
}

/// `new_line` is a line break with the indentation of `value`. Keys are sorted, `name` first.
fn write_value(value: &Json, new_line: &str, out: &mut String) {
    let mut members: Vec<_> = value.members().iter().collect();
    members.sort_by_key(|(key, _)| (key != "name", key));
    let mut parts: Vec<_> = members
        .iter()
        .map(|(key, member)| (Some(key), member))
        .collect();
    parts.extend(
        value
            .as_array()
            .unwrap_or_default()
            .iter()
            .map(|item| (None, item)),
    );
    if parts.is_empty() {
        return write_visibly(value, out);
    }
    let (open, close) = if members.is_empty() {
        ('[', ']')
    } else {
        ('{', '}')
    };
    let inner_line = format!("{new_line}  ");
    for (position, (key, part)) in parts.into_iter().enumerate() {
        out.push(if position == 0 { open } else { ',' });
        out.push_str(&inner_line);
        if let Some(key) = key {
            write_visibly(&key.into(), out);
            out.push_str(": ");
        }
        write_value(part, &inner_line, out);
    }
    out.push_str(new_line);
    out.push(close);
}

fn write_visibly(value: &Json, out: &mut String) {
    for character in value.to_text().chars() {
        // Rust knows which characters do not print: it escapes them for debugging.
        if character.is_ascii_graphic() || character.escape_debug().len() == 1 {
            out.push(character);
            continue;
        }
        for unit in character.encode_utf16(&mut [0; 2]) {
            // Writing to memory cannot fail.
            let _ = write!(out, "\\u{unit:04x}");
        }
    }
}
