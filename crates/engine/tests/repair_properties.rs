//! Repair's guarantees, over generated schemas and damaged values.
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a test fails by panicking"
)]

mod common;

use assay_engine::{Decision, NoHistory, Policy, Scope, Verdict, json::Json, object};
use common::{call, decide, json, load, pick};
use fastrand::Rng;

/// A schema, a value that passes it, and that value as a careless model might send it.
struct Sample {
    schema: Json,
    valid: Json,
    damaged: Json,
}

/// A schema for a single value, and three values, all as JSON text.
struct Scalar {
    schema: &'static str,
    valid: &'static str,
    /// The valid value, written in a way that the schema refuses.
    respelt: &'static str,
    /// A value that no lossless fix can make valid.
    wrong: &'static str,
}

const SCALARS: [Scalar; 4] = [
    Scalar {
        schema: r#"{"type": "integer", "min": 5, "max": 1e20, "multipleOf": 5}"#,
        valid: "90071992547409930",
        respelt: r#"" 90071992547409930""#,
        wrong: "-3",
    },
    Scalar {
        schema: r#"{"type": "number", "exclusiveMinimum": 0, "max": 30}"#,
        valid: "12.50",
        respelt: r#""12.50""#,
        wrong: r#""30.000000000000000001""#,
    },
    Scalar {
        schema: r#"{"type": "string", "maxLength": 5}"#,
        valid: r#""94110""#,
        respelt: "94110",
        wrong: r#""東京駅と上野駅""#,
    },
    Scalar {
        schema: r#"{"enum": ["low", "high", true]}"#,
        valid: r#""high""#,
        respelt: r#"" HIGH""#,
        wrong: r#""higher""#,
    },
];

/// Keys as a schema declares them, each with another spelling.
const KEYS: [(&str, &str); 3] = [
    ("sheetName", "sheet_name"),
    ("page-size", "PageSize"),
    ("q", "Q"),
];

struct Generator {
    rng: Rng,
    /// Whether schemas may consent to lossy fixes with `on_violation`.
    gives_consent: bool,
    /// Whether some damage changed what the value says.
    changed_meaning: bool,
    /// The `$defs` that the generated schemas refer to.
    definitions: Json,
}

impl Generator {
    fn new(seed: u64) -> Generator {
        Generator {
            rng: Rng::with_seed(seed),
            gives_consent: seed.is_multiple_of(2),
            changed_meaning: false,
            definitions: object! {},
        }
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.rng.usize(..chances) == 0
    }

    fn sample(&mut self, depth: usize) -> Sample {
        let choices = if depth < 3 { 7 } else { SCALARS.len() };
        let mut sample = match self.rng.usize(..choices) {
            4 => self.list(depth),
            5 | 6 => self.object(depth),
            index => self.scalar(&SCALARS[index]),
        };
        if self.gives_consent && self.rng.bool() {
            let modes = ["suggest_clamp", "suggest_truncate", "suggest_remove"];
            let mode = pick(&mut self.rng, &modes);
            sample.schema = sample.schema.with("on_violation", mode.into());
        }
        sample.schema = self.maybe_nest(sample.schema);
        sample
    }

    /// Sometimes puts the schema behind `anyOf`, `allOf` or `$ref`.
    fn maybe_nest(&mut self, schema: Json) -> Json {
        match self.rng.usize(..8) {
            0 => object! { "anyOf" => Json::list([schema, json(r#"{"type": "null"}"#)]) },
            1 => object! { "allOf" => Json::list([schema]) },
            2 => {
                let name = format!("d{}", self.definitions.members().len());
                self.definitions = self.definitions.with(&name, schema);
                object! { "$ref" => format!("#/$defs/{name}") }
            }
            _ => schema,
        }
    }

    fn scalar(&mut self, scalar: &Scalar) -> Sample {
        let &Scalar {
            schema,
            valid,
            respelt,
            wrong,
        } = scalar;
        let weighted = [valid, valid, valid, respelt, respelt, respelt, wrong];
        let damaged = pick(&mut self.rng, &weighted);
        self.changed_meaning |= damaged == wrong;
        Sample {
            schema: json(schema),
            valid: json(valid),
            damaged: json(damaged),
        }
    }

    fn list(&mut self, depth: usize) -> Sample {
        let item = self.sample(depth + 1);
        let count = self.rng.usize(1..4);
        let mut damaged = Json::list(vec![item.damaged; count]);
        if self.one_in(4) {
            damaged = damaged.to_text().into();
        }
        Sample {
            schema: object! { "type" => "array", "items" => item.schema, "maxItems" => 3usize },
            valid: Json::list(vec![item.valid; count]),
            damaged,
        }
    }

    fn object(&mut self, depth: usize) -> Sample {
        let mut properties = object! {};
        let mut required = Vec::new();
        let mut valid = object! {};
        let mut damaged = object! {};
        let count = self.rng.usize(1..4);
        for (key, respelt) in KEYS.into_iter().take(count) {
            let field = self.sample(depth + 1);
            properties = properties.with(key, field.schema);
            valid = valid.with(key, field.valid);
            let sent_key = if self.one_in(6) { respelt } else { key };
            damaged = damaged.with(sent_key, field.damaged);
            if self.rng.bool() {
                required.push(key);
            }
        }
        if self.one_in(5) {
            properties = properties.with("cursor", json(r#"{"type": "string"}"#));
            damaged = damaged.with("cursor", Json::Null);
        }
        damaged = match self.rng.usize(..8) {
            0 => damaged.to_text().into(),
            1 if depth == 0 => object! { "arguments" => damaged },
            _ => damaged,
        };
        let schema = object! {
            "type" => "object",
            "properties" => properties,
            "required" => Json::list(required),
        };
        Sample {
            schema,
            valid,
            damaged,
        }
    }
}

/// What repair made of one sample.
enum Repair {
    Lossless,
    Lossy,
    Unfixed,
}

fn policy_with(schema: &Json) -> Policy {
    let tools = object! { "t" => object! { "schema" => schema } };
    load(&object! { "tools" => tools }.to_text())
}

fn check(policy: &Policy, args: &Json) -> Decision {
    decide(policy, &call("t", args), &NoHistory)
}

/// `args` with the members of `changes` put in, as a model applies a `suggested_fix`.
fn merge(args: &Json, changes: &Json) -> Json {
    let mut merged = args.clone();
    for (key, value) in changes.members() {
        merged = merged.with(key, value.clone());
    }
    merged
}

/// Asserts every guarantee for the sample that `seed` generates.
fn assert_guarantees(seed: u64) -> Repair {
    let mut generator = Generator::new(seed);
    let Sample {
        schema,
        valid,
        damaged,
    } = generator.object(0);
    let schema = schema.with("$defs", generator.definitions);
    let policy = policy_with(&schema);
    let about = format!("seed {seed}: {damaged} against {schema}");

    let untouched = check(&policy, &valid);
    assert!(
        untouched.verdict() == Verdict::Allow && untouched.fix.is_none(),
        "a valid call is untouched; {about}"
    );

    let decision = check(&policy, &damaged);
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
        return Repair::Unfixed;
    };
    let again = check(&policy, &fix.args);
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
        fix.is_lossless() || generator.gives_consent,
        "without consent a fix is lossless; {about}"
    );
    assert_eq!(fix.is_lossless(), !generator.changed_meaning, "{about}");
    if fix.is_lossless() {
        assert_eq!(
            fix.args.to_text(),
            valid.to_text(),
            "a lossless fix restores every digit; {about}"
        );
    }
    let payload = decision.payload(Scope::Args, Some(&damaged));
    if let Some(suggested) = payload.get("suggested_fix") {
        assert_eq!(
            merge(&damaged, suggested),
            fix.args,
            "merging the suggested fix gives the fixed arguments; {about}"
        );
    }
    if fix.is_lossless() {
        Repair::Lossless
    } else {
        Repair::Lossy
    }
}

#[test]
fn fixes_keep_their_promises() {
    let mut lossless = 0;
    let mut lossy = 0;
    let mut unfixed = 0;
    for seed in 0..1200 {
        match assert_guarantees(seed) {
            Repair::Lossless => lossless += 1,
            Repair::Lossy => lossy += 1,
            Repair::Unfixed => unfixed += 1,
        }
    }
    assert!(
        lossless > 300 && lossy > 25 && unfixed > 100,
        "the samples reach every outcome: {lossless}, {lossy}, {unfixed}"
    );
}
