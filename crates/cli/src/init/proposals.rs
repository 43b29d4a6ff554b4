//! Which arguments of a server's tool plainly hold a path, a URL, SQL or a shell line.
//!
//! What is proposed for them is a comment with a placeholder, so a wrong guess refuses nothing.

use assay_engine::json::Json;

use super::words::{has_word, is_write, last_word_is};

const PATH_WORDS: &[&str] = &[
    "path",
    "filepath",
    "filename",
    "dir",
    "directory",
    "folder",
    "cwd",
];
/// These name a path only in a tool that is about files.
const LOOSE_PATH_WORDS: &[&str] = &["file", "source", "destination", "src", "dest"];
const FILE_TOOL_WORDS: &[&str] = &["file", "directory", "git"];
const URL_WORDS: &[&str] = &["url", "uri", "href", "link", "endpoint"];

/// What an argument's text stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Path,
    Url,
    Sql,
    ShellLine,
}

impl Content {
    /// The keyword that would confine an argument with this schema. A shell line has a section instead.
    pub(super) fn proposal(self, tool: &str, schema: &Json) -> Option<String> {
        let keyword = match self {
            Content::Path => "under: /YOUR/FOLDER, relative_to: /YOUR/FOLDER",
            Content::Url => "hosts: [your-host.example]",
            Content::Sql if is_write(tool) => {
                "sql: {dialect: generic, statements: [select, insert, update], tables: [YOUR_TABLE]}"
            }
            Content::Sql => "sql: {dialect: generic, statements: [select], tables: [YOUR_TABLE]}",
            Content::ShellLine => return None,
        };
        if may_be(schema, "array") {
            return Some(format!("items: {{{keyword}}}"));
        }
        Some(keyword.to_owned())
    }
}

/// What the argument `name` of `tool` holds, if its name, its format or its description is plain.
pub(super) fn content_of(tool: &str, name: &str, schema: &Json) -> Option<Content> {
    let is_list = may_be(schema, "array");
    let of_text = schema.get("items").unwrap_or(schema);
    if !may_be(of_text, "string") || of_text.get("enum").is_some() {
        return None;
    }
    let description = schema.str("description").unwrap_or_default();
    let has_url_format = matches!(of_text.str("format"), Some("uri" | "url" | "iri"));
    let is_query = last_word_is(name, &["query", "statement"]);
    if has_url_format || last_word_is(name, URL_WORDS) {
        Some(Content::Url)
    } else if has_word(name, &["sql"])
        || (is_query && (has_word(description, &["sql"]) || has_word(tool, &["sql"])))
    {
        Some(Content::Sql)
    } else if !is_list && last_word_is(name, &["command", "cmd"]) {
        Some(Content::ShellLine)
    } else if last_word_is(name, PATH_WORDS)
        || (last_word_is(name, LOOSE_PATH_WORDS) && has_word(tool, FILE_TOOL_WORDS))
    {
        Some(Content::Path)
    } else {
        None
    }
}

/// Whether the schema names this type, alone or as one of several, as an optional argument does.
fn may_be(schema: &Json, kind: &str) -> bool {
    schema.str("type") == Some(kind)
        || schema.items("type").contains(&kind.into())
        || schema
            .items("anyOf")
            .iter()
            .any(|choice| may_be(choice, kind))
}
