//! Repair's guarantees, over generated schemas and damaged values.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod common;

use assay_engine::{NoHistory, Scope, Verdict, json::Json, object};
use common::{call, decide, json, load, pick};
use fastrand::Rng;

/// A schema, a value that passes it, and that value as a careless model might send it.
struct Sample {
    schema: Json,
    valid: Json,
    damaged: Json,
}

struct Generator {
    rng: Rng,
    gives_consent: bool,
    /// Some damage changed what the value says.
    changed_meaning: bool,
    definitions: Json,
}

impl Generator {
    fn sample(&mut self, depth: usize) -> Sample {
        let mut sample = match self.rng.usize(..if depth < 3 { 7 } else { 4 }) {
            4 => self.list(depth),
            5 | 6 => self.object(depth),
            kind => self.scalar(kind),
        };
        if self.gives_consent && self.rng.bool() {
            let mode = pick(
                &mut self.rng,
                &["suggest_clamp", "suggest_truncate", "suggest_remove"],
            );
            sample.schema = sample.schema.with("on_violation", mode.into());
        }
        sample.schema = match self.rng.usize(..8) {
            0 => object! { "anyOf" => Json::list([sample.schema, json(r#"{"type": "null"}"#)]) },
            1 => object! { "allOf" => Json::list([sample.schema]) },
            2 => {
                let name = format!("d{}", self.definitions.members().len());
                self.definitions = self.definitions.with(&name, sample.schema);
                object! { "$ref" => format!("#/$defs/{name}") }
            }
            _ => sample.schema,
        };
        sample
    }

    fn scalar(&mut self, kind: usize) -> Sample {
        let (schema, valid, respelt, wrong) = [
            (
                r#"{"type": "integer", "min": 5, "max": 1e20, "multipleOf": 5}"#,
                "90071992547409930",
                r#"" 90071992547409930""#,
                "-3",
            ),
            (
                r#"{"type": "number", "exclusiveMinimum": 0, "max": 30}"#,
                "12.50",
                r#""12.50""#,
                r#""30.000000000000000001""#,
            ),
            (
                r#"{"type": "string", "maxLength": 5}"#,
                r#""94110""#,
                "94110",
                r#""東京駅と上野駅""#,
            ),
            (
                r#"{"enum": ["low", "high", true]}"#,
                r#""high""#,
                r#"" HIGH""#,
                r#""higher""#,
            ),
        ][kind];
        let damaged = pick(
            &mut self.rng,
            &[valid, valid, valid, respelt, respelt, respelt, wrong],
        );
        self.changed_meaning |= damaged == wrong;
        Sample {
            schema: json(schema),
            valid: json(valid),
            damaged: json(damaged),
        }
    }

    fn list(&mut self, depth: usize) -> Sample {
        let (item, count) = (self.sample(depth + 1), self.rng.usize(1..4));
        let (valid, damaged) = (
            Json::list(vec![item.valid; count]),
            Json::list(vec![item.damaged; count]),
        );
        let damaged = if self.rng.usize(..4) == 0 {
            damaged.to_text().into()
        } else {
            damaged
        };
        Sample {
            schema: object! { "type" => "array", "items" => item.schema, "maxItems" => 3usize },
            valid,
            damaged,
        }
    }

    fn object(&mut self, depth: usize) -> Sample {
        let (mut properties, mut valid, mut damaged, mut required) =
            (object! {}, object! {}, object! {}, Vec::new());
        for (key, respelt) in [
            ("sheetName", "sheet_name"),
            ("page-size", "PageSize"),
            ("q", "Q"),
        ]
        .into_iter()
        .take(self.rng.usize(1..4))
        {
            let field = self.sample(depth + 1);
            properties = properties.with(key, field.schema);
            valid = valid.with(key, field.valid);
            damaged = damaged.with(
                if self.rng.usize(..6) == 0 {
                    respelt
                } else {
                    key
                },
                field.damaged,
            );
            required.extend(self.rng.bool().then_some(key));
        }
        if self.rng.usize(..5) == 0 {
            properties = properties.with("cursor", json(r#"{"type": "string"}"#));
            damaged = damaged.with("cursor", Json::Null);
        }
        damaged = match self.rng.usize(..8) {
            0 => damaged.to_text().into(),
            1 if depth == 0 => object! { "arguments" => damaged },
            _ => damaged,
        };
        Sample {
            schema: object! { "type" => "object", "properties" => properties, "required" => Json::list(required) },
            valid,
            damaged,
        }
    }
}

#[test]
fn fixes_keep_their_promises() {
    let (mut lossless, mut lossy, mut unfixed) = (0, 0, 0);
    for seed in 0..1200 {
        let mut generator = Generator {
            rng: Rng::with_seed(seed),
            gives_consent: seed % 2 == 0,
            changed_meaning: false,
            definitions: object! {},
        };
        let Sample {
            schema,
            valid,
            damaged,
        } = generator.object(0);
        let schema = schema.with("$defs", generator.definitions);
        let policy = load(
            &object! { "tools" => object! { "t" => object! { "schema" => &schema } } }.to_text(),
        );
        let judge = |args: &Json| decide(&policy, &call("t", args), &NoHistory);
        let about = format!("seed {seed}: {damaged} against {schema}");

        let untouched = judge(&valid);
        assert!(
            untouched.verdict() == Verdict::Allow && untouched.fix.is_none(),
            "a valid call is untouched; {about}"
        );

        let decision = judge(&damaged);
        assert_eq!(
            decision.verdict() == Verdict::Allow,
            damaged == valid,
            "{about}"
        );
        let Some(fix) = &decision.fix else {
            assert!(
                damaged == valid || generator.changed_meaning,
                "damage that loses nothing is repaired; {about}"
            );
            unfixed += 1;
            continue;
        };
        let again = judge(&fix.args);
        assert_eq!(
            again.verdict(),
            Verdict::Allow,
            "a fix passes the policy; {about}"
        );
        assert!(
            again.fix.is_none(),
            "a fixed call gets no second fix; {about}"
        );
        assert!(
            fix.lossless || generator.gives_consent,
            "without consent a fix is lossless; {about}"
        );
        assert_eq!(fix.lossless, !generator.changed_meaning, "{about}");
        if fix.lossless {
            assert_eq!(
                fix.args.to_text(),
                valid.to_text(),
                "a lossless fix restores every digit; {about}"
            );
        }
        if let Some(suggested) = decision
            .payload(Scope::Args, Some(&damaged))
            .get("suggested_fix")
        {
            let merged = suggested
                .members()
                .iter()
                .fold(damaged.clone(), |args, (key, value)| {
                    args.with(key, value.clone())
                });
            assert_eq!(
                merged, fix.args,
                "merging the suggested fix gives the fixed arguments; {about}"
            );
        }
        *if fix.lossless {
            &mut lossless
        } else {
            &mut lossy
        } += 1;
    }
    assert!(
        lossless > 300 && lossy > 25 && unfixed > 100,
        "the samples reach every outcome: {lossless}, {lossy}, {unfixed}"
    );
}
