//! A decision in words, for a model or a person.

use crate::{
    decision::{Decision, Fix, NextCall, Outlook, Violation},
    json::Text,
    names::brief,
};

/// The first sentence of every refusal has the tool's name between these two.
const REFUSAL_START: &str = "The call to ";
const REFUSAL_END: &str = " was refused by policy and did not run.";

/// The tool that a refusal names, and the text that comes before it, if `line` holds the first
/// sentence of one. A long name is cut, and ends in `…`.
pub fn find_refusal(line: &str) -> Option<(&str, &str)> {
    // Every result of a trace is asked this, and `contains` says no much sooner than a split does.
    if !line.contains(REFUSAL_START) {
        return None;
    }
    let (before, rest) = line.split_once(REFUSAL_START)?;
    let (tool, _) = rest.split_once(REFUSAL_END)?;
    Some((tool, before))
}

impl Violation {
    /// The violation in one line.
    pub fn describe(&self) -> String {
        let mut line = match &self.field {
            Some(field) => format!("{field}: {}", self.message),
            None => self.message.to_string(),
        };
        if let Some(part) = &self.part
            && !line.contains(part.as_str())
        {
            line = format!("`{part}`: {line}");
        }
        if let Some(constraint) = &self.constraint {
            line += &format!(" ({constraint})");
        }
        if let Some(hint) = &self.hint {
            line += &format!(". {hint}");
        }
        line
    }

    /// What a model reads in place of the result of `tool`, which this violation withholds.
    pub fn withholding(&self, tool: &str) -> String {
        format!(
            "The call to {} did run, but its result is withheld by policy.\n- {}\n\
             Do not repeat the call to get the result; tell the user.",
            brief(tool),
            self.message
        )
    }
}

impl NextCall {
    /// The tool, with its arguments if the policy determines any.
    pub fn describe(&self) -> String {
        if self.args.members().is_empty() {
            self.tool.to_string()
        } else {
            format!("{} {}", self.tool, self.args)
        }
    }
}

impl Decision {
    /// The first violation's message, or else the questions for a person.
    pub fn reason(&self) -> Option<Text> {
        if let Some(first) = self.violations.first() {
            return Some(first.message.clone());
        }
        if self.approvals.is_empty() {
            return None;
        }
        let questions: Vec<_> = self
            .approvals
            .iter()
            .map(|approval| approval.message.as_str())
            .collect();
        Some(questions.join("\n").into())
    }

    /// The plan's tools in one sentence.
    pub fn suggestion(&self) -> Option<String> {
        let (first, rest) = self.next_calls.split_first()?;
        let mut text = format!("Call {} first", first.tool);
        for call in rest {
            text += &format!(", then {}", call.tool);
        }
        Some(text)
    }

    /// The refusal as a model should read it: what was wrong, and what to do now.
    pub fn advice(&self, tool: &str) -> String {
        let mut text = format!("{REFUSAL_START}{}{REFUSAL_END}\n", brief(tool));
        let reasons = if self.violations.is_empty() {
            &self.approvals
        } else {
            &self.violations
        };
        for reason in reasons {
            text += &format!("- {}\n", reason.describe());
        }
        if self.more_violations > 0 {
            text += &format!("- and {} more\n", self.more_violations);
        }
        if let Some(seconds) = self.retry_after() {
            let unit = if seconds == 1 { "second" } else { "seconds" };
            text += &format!("The limit will have room for this call in {seconds} {unit}.\n");
        }
        text + &self.what_to_do()
    }

    fn what_to_do(&self) -> String {
        if let Some(Fix {
            args,
            needs_approval,
            ..
        }) = &self.fix
        {
            let prospect = if *needs_approval {
                "With these arguments it would need only a person's approval"
            } else {
                "It would be allowed with these arguments, if they still do what the user wants"
            };
            return format!("{prospect}: {args}");
        }
        if !self.next_calls.is_empty() {
            let plan: Vec<_> = self.next_calls.iter().map(NextCall::describe).collect();
            return format!(
                "First call {}. Then try this call again.",
                plan.join(", then ")
            );
        }
        if self.violations.is_empty() {
            return "It needs a person's approval, which was not given. \
                Retrying will not help; tell the user."
                .into();
        }
        let only_lacks_room = self
            .violations
            .iter()
            .all(|violation| violation.retry_after.is_some());
        if only_lacks_room && self.outlook == Outlook::Correctable {
            return "Wait that long, or correct what is listed. If you cannot, tell the user."
                .into();
        }
        match self.outlook {
            Outlook::Never => "Retrying will not help; tell the user.",
            Outlook::Later => "Retrying now will not help, but it may be allowed later.",
            Outlook::Correctable => {
                "Retrying the same call will not help. Correct what is listed, or tell the user."
            }
        }
        .into()
    }
}
