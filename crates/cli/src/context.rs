//! `--context`: where each field of the context comes from.

use assay_engine::{
    Policy, closest,
    json::{Json, Text},
};
use assay_mcp::proxy::ContextSource;

/// One `--context NAME=SOURCE`.
pub(crate) type Field = (Text, ContextSource);

/// Reads a field for the proxy.
pub(crate) fn parse(text: &str) -> Result<Field, String> {
    const EXPECTED: &str = "expected NAME=header:H, NAME=env:VAR, NAME=meta:KEY or NAME=text:VALUE";
    let (name, source) = text
        .split_once('=')
        .filter(|(name, _)| !name.is_empty())
        .ok_or(EXPECTED)?;
    let source = match source.split_once(':').ok_or(EXPECTED)? {
        ("text", value) => ContextSource::Fixed(value.into()),
        (_, "") => return Err(EXPECTED.into()),
        ("header", header) => header_source(header)?,
        ("meta", key) => ContextSource::Meta(key.into()),
        ("env", variable) => match std::env::var(variable) {
            Ok(value) if !value.is_empty() => ContextSource::Fixed(value),
            _ => return Err(format!("{variable} must be set to some text")),
        },
        _ => return Err(EXPECTED.into()),
    };
    Ok((name.into(), source))
}

fn header_source(name: &str) -> Result<ContextSource, String> {
    let name = name.to_ascii_lowercase();
    if name == "mcp-name" || name.starts_with("mcp-param-") {
        return Err("this header repeats a part of the call, so the model could set it".into());
    }
    if !name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        return Err("expected the name of a header".into());
    }
    Ok(ContextSource::Header(name))
}

/// Reads a field for a command that gets no requests.
pub(crate) fn parse_fixed(text: &str) -> Result<Field, String> {
    match parse(text) {
        Ok(field @ (_, ContextSource::Fixed(_))) => Ok(field),
        Err(cause) if text.contains("=env:") => Err(cause),
        _ => Err("expected NAME=text:VALUE or NAME=env:VAR".into()),
    }
}

/// Fails if a field is given twice.
pub(crate) fn check_distinct(fields: &[Field]) -> Result<(), String> {
    for (position, (name, _)) in fields.iter().enumerate() {
        if fields
            .iter()
            .take(position)
            .any(|(earlier, _)| earlier == name)
        {
            return Err(format!("`--context {name}=…` is given twice"));
        }
    }
    Ok(())
}

/// The context that [`parse_fixed`] has read, with each value still as text.
pub(crate) fn fixed(fields: &[Field]) -> Result<Option<Json>, String> {
    check_distinct(fields)?;
    let mut members = Vec::new();
    for (name, source) in fields {
        if let ContextSource::Fixed(text) = source {
            members.push((name.clone(), text.into()));
        }
    }
    Ok((!members.is_empty()).then(|| Json::from_iter(members)))
}

/// A warning for each field that the policy declares and no option gives.
pub(crate) fn missing_fields(policy: &Policy, fields: &[Field]) -> Vec<String> {
    let given = || fields.iter().map(|(name, _)| name.as_str());
    let mut warnings = Vec::new();
    for declared in policy.context_fields() {
        if given().all(|name| name != declared) {
            let mut warning = format!(
                "the policy declares `context.{declared}`, and no `--context {declared}=…` gives it"
            );
            if let Some(near) = closest(declared, given()) {
                warning += &format!("; is `{near}` meant for it?");
            }
            warnings.push(warning);
        }
    }
    warnings
}

/// A warning for each option that gives a field of which the policy knows nothing.
pub(crate) fn ignored_fields(policy: &Policy, fields: &[Field]) -> Vec<String> {
    let declared = policy.context_fields();
    let mut warnings = Vec::new();
    for (name, _) in fields {
        if !declared.contains(name) {
            let mut warning = format!("no rule of the policy reads `context.{name}`");
            if let Some(near) = closest(name, declared.iter().map(Text::as_str)) {
                warning += &format!("; is `{near}` meant?");
            }
            warnings.push(warning);
        }
    }
    warnings
}
