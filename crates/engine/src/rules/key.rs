//! The keys that `same`, `per` and a fact's `key` take from a call.

use smallvec::SmallVec;

use super::Context;
use crate::json::{Json, Number, Path, Text, display_path};

/// Stands for every key, where a call does not say which.
pub(crate) const EVERY_KEY: Text = Text::new_static("");

#[derive(Clone, Default)]
pub(crate) struct KeyNames(pub(crate) Vec<Path>);

/// The arguments that two calls must agree on, by their names in each.
#[derive(Clone, Default)]
pub(crate) struct Same {
    pub(crate) later: KeyNames,
    pub(crate) earlier: KeyNames,
}

pub(crate) type Parts<'a> = SmallVec<[&'a Json; 2]>;

pub(crate) fn part<'a>(source: Option<&'a Json>, path: &Path) -> Option<&'a Json> {
    source?
        .at(path)
        .filter(|value| !matches!(value, Json::Null))
}

impl KeyNames {
    /// The key's values, or the name that the call lacks.
    pub(crate) fn of<'a>(&self, context: Context<'a>) -> Result<Parts<'a>, &Path> {
        // A real key is never null, so null serves a plan as "whichever the agent picks".
        let open = context.planned.then_some(&Json::Null);
        self.0
            .iter()
            .map(|path| part(context.call.args.as_ref(), path).or(open).ok_or(path))
            .collect()
    }

    /// Arguments that hold these values under these names.
    pub(crate) fn arguments<'a>(&self, values: impl IntoIterator<Item = &'a Json>) -> Json {
        let given = self
            .0
            .iter()
            .zip(values)
            .filter(|(_, value)| **value != Json::Null);
        given.fold(crate::object! {}, |args, (path, value)| {
            args.with_at(path, value.clone()).unwrap_or(args)
        })
    }

    pub(crate) fn canonical(&self) -> String {
        Json::list(self.0.iter().map(|path| display_path(path))).to_text()
    }

    /// As in ` with the same order_id`.
    pub(crate) fn phrase(&self, lead: &str) -> String {
        let names: Vec<_> = self.0.iter().map(|path| display_path(path)).collect();
        if names.is_empty() {
            String::new()
        } else {
            format!(" {lead} {}", names.join(" and "))
        }
    }
}

/// Tells keys apart as JSON does.
pub(crate) fn exact(parts: &[&Json]) -> Text {
    text(parts, Json::write_canonical)
}

/// Takes `20`, `"20"` and `" 20"` for one key, so that retyping escapes nothing.
pub(crate) fn loose(parts: &[&Json]) -> Text {
    text(parts, |part, out| {
        part.write_sorted(out, &|scalar, out| {
            let plain = scalar.to_plain();
            match Number::parse(plain.trim()) {
                Some(number) => number.write_canonical(out),
                None if plain.is_ascii() => crate::json::write_string(
                    &smol_str::StrExt::to_ascii_lowercase_smolstr(plain.trim()),
                    out,
                ),
                None => crate::json::write_string(&plain.trim().to_uppercase().to_lowercase(), out),
            }
        });
    })
}

fn text(parts: &[&Json], write: impl Fn(&Json, &mut Vec<u8>)) -> Text {
    const LONGEST: usize = 96;
    let mut out = Vec::with_capacity(32);
    out.push(b'=');
    for part in parts {
        write(part, &mut out);
        out.push(b',');
    }
    let text = std::str::from_utf8(&out).unwrap_or_default();
    if text.len() <= LONGEST {
        text.into()
    } else {
        crate::names::sha256(text).into()
    }
}
