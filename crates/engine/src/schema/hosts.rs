//! URLs as the `hosts` keyword compares them.
//!
//! The tool may parse a URL differently from Assay, so only a URL that every parser reads alike
//! is taken to have a host.

/// A host name that a policy lists, in normal form. A leading `*.` stands for any subdomain.
#[derive(Debug)]
pub(super) struct HostPattern(String);

impl HostPattern {
    /// Reads `example.com` or `*.example.com`.
    pub(super) fn parse(written: &str) -> Option<HostPattern> {
        let (wildcard, host) = match written.strip_prefix("*.") {
            Some(host) => ("*.", host),
            None => ("", written),
        };
        if host.contains('*') {
            return None;
        }
        let host = url::Host::parse(host).ok()?.to_string();
        let host = host.trim_end_matches('.');
        Some(HostPattern(format!("{wildcard}{host}")))
    }

    /// Whether the pattern covers `host`, as [`host_of`] returns it.
    pub(super) fn matches(&self, host: &str) -> bool {
        match self.0.strip_prefix('*') {
            Some(suffix) => host
                .strip_suffix(suffix)
                .is_some_and(|subdomain| !subdomain.is_empty()),
            None => self.0 == host,
        }
    }
}

/// The host of an `http(s)` URL that every URL parser reads alike.
pub(super) fn host_of(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let is_web = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    let is_plain = !authority.is_empty()
        && !authority.contains(|c: char| matches!(c, '@' | '%') || c.is_whitespace());
    if !is_web || !is_plain || text.contains(|c: char| c == '\\' || c.is_control()) {
        return None;
    }
    let url = url::Url::parse(text).ok()?;
    let host = url.host_str()?;
    let host = host.strip_suffix('.').unwrap_or(host);
    let is_ipv6 = host.starts_with('[');
    if !is_ipv6 && !host.split('.').all(is_label) {
        return None;
    }
    Some(host.to_owned())
}

fn is_label(label: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    !label.is_empty() && label.chars().all(is_allowed)
}
