//! Adding parts: commands, the files that they name, and redirects.

use smol_str::SmolStr;

use super::{Walked, Walker, find, state::State};
use crate::shell::{
    MAX_PARTS, Unreadable,
    command::Command,
    files::{self, Access, File, is_device},
    line::{Action, Hiding, Part, PartSet},
    patch::files_of_patch,
    tree::Redirect,
    word::Word,
};

impl<'s> Walker<'_, 's> {
    fn add_part(&mut self, action: Action, state: &State) -> Walked<usize> {
        let position = self.next_position();
        if position >= MAX_PARTS {
            return Err(Unreadable::TOO_MANY_PARTS);
        }
        self.findings.parts.push(Part {
            action,
            hiding: Hiding::Sequel,
            given: state.proven.clone(),
            ends_before: position + 1,
            owners: None,
        });
        Ok(position)
    }

    /// Adds a part for each place that `word` may name. If that is one, it is added to `certain`.
    fn add_file(
        &mut self,
        access: Access,
        word: &Word,
        state: &State,
        certain: &mut PartSet,
    ) -> Walked<()> {
        let mut places = Vec::new();
        for folder in &state.folders {
            let place = word.place(folder.as_deref());
            self.findings
                .spend(place.path.len() + folder.as_ref().map_or(0, |folder| folder.footprint()))?;
            let is_no_file = access != Access::Remove && is_device(&place.path);
            if !is_no_file && !places.contains(&place) {
                places.push(place);
            }
        }
        if places.len() == 1 {
            certain.insert(self.next_position());
        }
        for place in places {
            self.add_part(Action::Touch(File { access, place }), state)?;
        }
        Ok(())
    }

    /// Adds the files that `command` names, and then the command. Gives its position, and the parts
    /// that its success proves.
    pub(super) fn add_command(
        &mut self,
        command: Command,
        state: &State,
    ) -> Walked<(usize, PartSet)> {
        let mut own = PartSet::default();
        let mut named = files::named_by(&command.arguments);
        named.extend(find::deleted(&command.arguments));
        let first_write = named.partition_point(|(access, _)| *access == Access::Read);
        let (reads, writes) = named.split_at(first_write);
        for (access, word) in reads {
            self.add_file(*access, word, state, &mut own)?;
        }
        let writes_start = self.next_position();
        for (access, word) in writes {
            self.add_file(*access, word, state, &mut own)?;
        }
        if command.arguments.has_trait("patch") {
            self.add_patch(&command, state)?;
        }
        let is_output = command.arguments.has_trait("output");
        let position = self.add_part(Action::Run(Box::new(command)), state)?;
        own.insert(position);
        for (write_position, write) in (writes_start..).zip(self.parts_in(writes_start..position)) {
            write.owners = Some(write_position..position + 1);
        }
        if is_output {
            self.output_files.extend(writes_start..position);
        }
        Ok((position, own))
    }

    fn add_patch(&mut self, command: &Command, state: &State) -> Walked<()> {
        let operand = command.arguments.operands.first();
        let patch = operand.map(|operand| operand.word.text.clone());
        let patch = patch.or(self.setting.input.clone()).unwrap_or_default();
        for folder in &state.folders {
            for file in files_of_patch(&patch, folder.as_deref()) {
                self.add_part(Action::Touch(file), state)?;
            }
        }
        Ok(())
    }

    /// Adds the files of `redirects`, and notes the input that they give. Gives the parts that the
    /// success of their command proves.
    pub(super) fn redirect(
        &mut self,
        redirects: &'s [Redirect<'s>],
        state: &mut State,
    ) -> Walked<PartSet> {
        let mut own = PartSet::default();
        for redirect in redirects {
            match redirect {
                Redirect::Heredoc(position) => {
                    self.setting.input = self.heredoc(*position, state)?
                }
                Redirect::Text(spelling) => {
                    self.setting.input = Some(self.expand_whole(&spelling.pieces, state)?.text);
                }
                Redirect::File {
                    reads,
                    writes,
                    may_be_descriptor,
                    target,
                } => {
                    let mut words = Vec::new();
                    self.expand(target, state, &mut words)?;
                    words.retain(|word| !(*may_be_descriptor && is_descriptor(&word.text)));
                    for word in &words {
                        if *reads {
                            self.setting.input = None;
                            self.add_file(Access::Read, word, state, &mut own)?;
                        }
                        if *writes {
                            let start = self.next_position();
                            self.add_file(Access::Write, word, state, &mut own)?;
                            self.output_files.extend(start..self.findings.parts.len());
                        }
                    }
                }
            }
        }
        Ok(own)
    }

    fn heredoc(&mut self, position: usize, state: &mut State) -> Walked<Option<SmolStr>> {
        let Some(heredoc) = self.heredocs.get(position) else {
            return Ok(None);
        };
        let text = self.expand_whole(&heredoc.body, state)?.text;
        if !heredoc.strips_tabs {
            return Ok(Some(text));
        }
        let lines = text.split_inclusive('\n');
        Ok(Some(
            lines.map(|line| line.trim_start_matches('\t')).collect(),
        ))
    }
}

/// As the `1` of `2>&1` is, and the `-` of `>&-`.
fn is_descriptor(word: &str) -> bool {
    let number = word.strip_suffix('-').unwrap_or(word);
    number.bytes().all(|byte| byte.is_ascii_digit())
}
