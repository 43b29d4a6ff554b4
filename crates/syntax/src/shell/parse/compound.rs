//! Compound commands: those that start with a keyword or a bracket.

use super::{Parsed, Parser, ends_word};
use crate::shell::tree::{Branch, Form, Pipeline, Script, Spelling, Stage, Statement, is_name};

const OPENERS: [&str; 9] = [
    "{", "[[", "if", "while", "until", "for", "select", "case", "function",
];

impl<'s> Parser<'s> {
    pub(super) fn is_at_compound(&self) -> bool {
        self.rest.starts_with('(') || OPENERS.iter().any(|opener| self.is_at_keyword(opener))
    }

    pub(super) fn compound(&mut self) -> Parsed<Form<'s>> {
        if let Some(word) = self.arithmetic_word()? {
            return Ok(Form::Test(vec![word]));
        }
        if self.eat("(") {
            let body = self.body()?;
            self.expect(")")?;
            return Ok(Form::Subshell(body));
        }
        match self.bare_word() {
            "{" => Ok(Form::Group(self.body_until("}")?)),
            "[[" => self.test(),
            "if" => self.conditional(),
            keyword @ ("while" | "until") => Ok(Form::While {
                branch: Branch {
                    condition: self.body_until("do")?,
                    body: self.body_until("done")?,
                },
                is_until: keyword == "until",
            }),
            keyword @ ("for" | "select") => self.for_loop(keyword == "select"),
            "case" => self.case(),
            _ => {
                let name = self.bare_word();
                self.function(name)
            }
        }
    }

    /// A keyword or a name, which has no quotes or expansions.
    fn bare_word(&mut self) -> &'s str {
        self.skip_blanks();
        let start = self.position();
        while !ends_word(self.rest) {
            self.advance_one();
        }
        self.text_since(start)
    }

    /// A script that may not be empty.
    fn body(&mut self) -> Parsed<Script<'s>> {
        let script = self.script()?;
        if script.is_empty() {
            return Err(self.unexpected());
        }
        Ok(script)
    }

    fn body_until(&mut self, keyword: &str) -> Parsed<Script<'s>> {
        let script = self.body()?;
        self.expect_keyword(keyword)?;
        Ok(script)
    }

    /// The words of `[[ … ]]`. Its operators decide nothing that a rule could see.
    fn test(&mut self) -> Parsed<Form<'s>> {
        let mut words = Vec::new();
        while !self.eat_keyword("]]") {
            if self.rest.is_empty() {
                return Err(self.missing("]]"));
            }
            if self.eat("\n") {
                self.read_awaited_heredocs()?;
            } else if ends_word(self.rest) {
                self.advance_one();
            } else {
                words.push(self.word()?);
            }
        }
        Ok(Form::Test(words))
    }

    fn conditional(&mut self) -> Parsed<Form<'s>> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.eat_keyword("elif") {
            branches.push(Branch {
                condition: self.body_until("then")?,
                body: self.body()?,
            });
        }
        let mut otherwise = Vec::new();
        if self.eat_keyword("else") {
            otherwise = self.body()?;
        }
        self.expect_keyword("fi")?;
        Ok(Form::If {
            branches,
            otherwise,
        })
    }

    fn for_loop(&mut self, is_menu: bool) -> Parsed<Form<'s>> {
        self.skip_blanks();
        if let Some(header) = self.arithmetic_word()? {
            return self.loop_while(vec![header]);
        }
        let variable = self.bare_word();
        if !is_name(variable) {
            return Err(self.error("a loop needs the name of a variable".into()));
        }
        self.skip_lines()?;
        let mut values = None;
        if self.eat_keyword("in") {
            let mut words = Vec::new();
            self.skip_blanks();
            while !ends_word(self.rest) {
                words.push(self.word()?);
                self.skip_blanks();
            }
            values = Some(words);
        }
        if is_menu {
            // A person picks the values, as often as they like.
            values.get_or_insert_default().push(Spelling::unknown());
        }
        Ok(Form::For {
            variable,
            values,
            body: self.loop_body()?,
        })
    }

    /// A loop whose condition only evaluates these words.
    fn loop_while(&mut self, words: Vec<Spelling<'s>>) -> Parsed<Form<'s>> {
        let test = Stage {
            form: Form::Test(words),
            redirects: Vec::new(),
        };
        let condition = vec![Statement {
            first: Pipeline {
                is_negated: false,
                stages: vec![test],
            },
            rest: Vec::new(),
            is_background: false,
        }];
        Ok(Form::While {
            branch: Branch {
                condition,
                body: self.loop_body()?,
            },
            is_until: false,
        })
    }

    fn loop_body(&mut self) -> Parsed<Script<'s>> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        if self.eat_keyword("{") {
            return self.body_until("}");
        }
        self.expect_keyword("do")?;
        self.body_until("done")
    }

    fn case(&mut self) -> Parsed<Form<'s>> {
        let mut words = vec![self.required_word()?];
        let mut bodies = Vec::new();
        self.skip_lines()?;
        self.expect_keyword("in")?;
        self.skip_lines()?;
        while !self.eat_keyword("esac") {
            self.eat("(");
            loop {
                words.push(self.required_word()?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            bodies.push(self.script()?);
            let is_closed = self.eat(";;&") || self.eat(";;") || self.eat(";&");
            if !is_closed && !self.is_at_keyword("esac") {
                return Err(self.missing("esac"));
            }
            self.skip_lines()?;
        }
        Ok(Form::Case { words, bodies })
    }

    /// The definition of a function, after its name.
    pub(super) fn function(&mut self, name: &'s str) -> Parsed<Form<'s>> {
        self.skip_blanks();
        let before = self.rest;
        if self.eat("(") {
            self.skip_blanks();
            // After the keyword `function`, the bracket may also open the body.
            if !self.eat(")") {
                self.rest = before;
            }
        }
        self.skip_lines()?;
        if !self.is_at_compound() {
            return Err(self.unexpected());
        }
        Ok(Form::Function {
            name,
            body: Box::new(self.stage()?),
        })
    }
}
