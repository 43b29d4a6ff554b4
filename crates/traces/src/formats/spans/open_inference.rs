//! Tool spans in OpenInference's conventions.

use assay_engine::json::{Json, write_string};

use super::{ToolSpan, attribute};
use crate::formats::arguments;

pub(super) fn tool_span(span: &Json) -> Option<ToolSpan> {
    let kind =
        attribute(span, "openinference.span.kind").or_else(|| span.get("span_kind").cloned())?;
    // `input.value` is the instrumentation's rendering. If it is no object, the arguments went unrecorded.
    let args = attribute(span, "input.value").map(|input| arguments(&input));
    let args = args
        .and_then(|it| it.as_str().map_or(Some(it.clone()), python_literal))
        .filter(|it| it.as_object().is_some());
    let name = attribute(span, "tool.name").or_else(|| span.get("name").cloned());
    (kind.as_str() == Some("TOOL")).then(|| ToolSpan {
        name,
        args,
        result: attribute(span, "output.value"),
    })
}

/// The Python instrumentation writes `repr(arguments)`.
fn python_literal(text: &str) -> Option<Json> {
    let (mut json, mut chars) = (Vec::new(), text.chars());
    loop {
        let words = [("True", "true"), ("False", "false"), ("None", "null")];
        if let Some((rest, word)) = words
            .iter()
            .find_map(|(python, word)| Some((chars.as_str().strip_prefix(python)?, word)))
        {
            json.extend(word.bytes());
            chars = rest.chars();
        }
        match chars.next() {
            None => return Json::parse(&json).ok(),
            Some(quote @ ('\'' | '"')) => {
                write_string(&python_string(&mut chars, quote)?, &mut json)
            }
            Some(other) => json.push(u8::try_from(other).ok()?),
        }
    }
}

fn python_string(chars: &mut std::str::Chars, quote: char) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match chars.next()? {
            end if end == quote => return Some(text),
            '\\' => match chars.next()? {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                kind @ ('x' | 'u' | 'U') => {
                    let digits: String = chars
                        .take(if kind == 'x' {
                            2
                        } else if kind == 'u' {
                            4
                        } else {
                            8
                        })
                        .collect();
                    char::from_u32(u32::from_str_radix(&digits, 16).ok()?)?
                }
                other => other,
            },
            other => other,
        });
    }
}
