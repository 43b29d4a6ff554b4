//! What the schemas of a part cannot see in its arguments: words that are not known, globs, and
//! what a removed folder holds.

use assay_syntax::shell::{Access, Action, Place};

use super::{assessment::Assessment, judge::Judge};
use crate::{
    call::Call,
    decision::{Outlook, Stage, Violation},
    expr::UNKNOWN_WORD,
    json::{Json, Path, Segment, display_path},
    schema::{Cursor, Fault, Problem, Site},
};

/// Adds the faults of `places`, which are what the paths of `call` name, and refuses each
/// unknown word that a schema would have to read.
pub(super) fn judge<'a>(
    judge: &Judge<'a>,
    call: &Call,
    places: &[Place],
    action: &Action,
    found: &mut Assessment<'a>,
) {
    let Some(args) = &call.args else { return };
    if !judge.roots.iter().any(|root| root.document.validates()) {
        return;
    }
    let root = judge.site();
    let is_file = matches!(action, Action::Touch(_));
    let is_removal = match action {
        Action::Run(command) => command.removes_operands(),
        Action::Touch(file) => file.access == Access::Remove,
    };
    for (index, place) in places.iter().enumerate() {
        let path = if is_file {
            vec![Segment::Key("path".into())]
        } else {
            vec![Segment::Key("paths".into()), Segment::Index(index)]
        };
        for cursor in root.at(&path).judging() {
            if let Some(rule) = cursor.path_rule()
                && let Some(keyword) = rule.failed_by_place(place, is_removal, judge.meter)
            {
                found.faults.push(Fault {
                    path: path.clone(),
                    problem: Problem::Keyword(keyword),
                    cursor: *cursor,
                });
            }
        }
    }
    for path in unknown_words(args) {
        // Many a harmless line reads a file whose name is not known, so only `under` minds that.
        let minds =
            |cursor: &Cursor| !is_file || cursor.path_rule().is_some_and(|rule| rule.confines());
        if let Some(cursor) = strictest_reader(&root, &path, minds) {
            let violation = Violation::new(&cursor.document.rule, Stage::Args, UNKNOWN_WORD);
            let violation = violation.at(&display_path(&path), None);
            if cursor.only_warns() {
                found.decision.warnings.push(violation);
            } else {
                found.refuse(violation, Outlook::Correctable);
            }
        }
    }
}

fn unknown_words(args: &Json) -> Vec<Path> {
    let mut paths = Vec::new();
    for (key, value) in args.members() {
        let field = || Segment::Key(key.clone());
        if *value == Json::Null {
            paths.push(vec![field()]);
        }
        for (index, item) in value.as_array().unwrap_or_default().iter().enumerate() {
            if *item == Json::Null {
                paths.push(vec![field(), Segment::Index(index)]);
            }
        }
    }
    paths
}

/// The subschema that has rules for the value at `path`, and `minds` that it is unknown.
fn strictest_reader<'a>(
    root: &Site<'a>,
    path: &Path,
    minds: impl Fn(&Cursor) -> bool,
) -> Option<Cursor<'a>> {
    let site = root.at(path);
    let readers = site
        .judging()
        .filter(|cursor| cursor.document.validates() && minds(cursor));
    readers.min_by_key(|cursor| cursor.only_warns()).copied()
}
