//! The policy's `context`: the fields by which a host says who is asking.

use super::watch::RuleId;
use crate::{
    call::Call,
    decision::{Decision, Stage, Violation},
    json::{Json, Segment, Text},
    meter::{Halt, Meter},
    schema::{Cursor, Document, Fault, Site},
};

/// What a context must be like.
pub(crate) struct Context {
    pub(crate) id: RuleId,
    pub(crate) fields: Vec<Text>,
    pub(crate) schema: Document,
}

impl Context {
    /// What is wrong with the context of `call`. Fields that are not declared are ignored.
    pub(crate) fn violations(&self, call: &Call, meter: &Meter) -> Result<Vec<Violation>, Halt> {
        let given = |name: &Text| Some((name.clone(), call.context_field(name)?.clone()));
        let context: Json = self.fields.iter().filter_map(given).collect();
        if let Some((field, _)) = context
            .members()
            .iter()
            .find(|(_, value)| value.is_not_finite())
        {
            let fault = Violation::new(
                &self.id.name,
                Stage::Args,
                "It was given twice, or is unreadable",
            );
            return Ok(vec![self.violation(&fault.at(field, None))]);
        }
        let roots = Vec::from_iter(Cursor::root(&self.schema));
        let site = Site::root(&roots);
        let mut found = Decision::default();
        for fault in site.faults(&roots, &context, meter)? {
            fault.report(&site, &context, &mut found);
        }
        Ok(found
            .violations
            .iter()
            .map(|fault| self.violation(fault))
            .collect())
    }

    /// It names no field and no value, or a model would take it for an argument to correct.
    fn violation(&self, fault: &Violation) -> Violation {
        let field = fault.field.as_deref().unwrap_or_default();
        let message = format!(
            "The host gave no valid `context.{field}`: {}",
            fault.message
        );
        Violation {
            constraint: fault.constraint.clone(),
            hint: Some(
                "That is no fault of the call, and only the host's operator can change it".into(),
            ),
            ..Violation::new(&self.id.name, Stage::Args, message)
        }
    }

    /// The value that `text` stands for in the field `name`: the first reading that is valid.
    pub(crate) fn read_text(&self, name: &Text, text: &str) -> Json {
        let roots = Vec::from_iter(Cursor::root(&self.schema));
        let is_about_field =
            |fault: &Fault| fault.path.first() == Some(&Segment::Key(name.clone()));
        let is_valid = |value: &Json| {
            let context = Json::from_iter([(name.clone(), value.clone())]);
            let faults = Site::root(&roots).faults(&roots, &context, &Meter::unlimited());
            faults.is_ok_and(|faults| !faults.iter().any(is_about_field))
        };
        let as_text = Json::from(text);
        if is_valid(&as_text) {
            return as_text;
        }
        // The word `null` must not make a field vanish.
        let parsed = Json::parse(text.as_bytes())
            .ok()
            .filter(|value| *value != Json::Null);
        let numbers = Json::parse(format!("[{text}]").as_bytes()).ok();
        let mut readings = parsed
            .into_iter()
            .chain([Json::comma_separated(text)])
            .chain(numbers);
        readings.find(is_valid).unwrap_or(as_text)
    }
}
