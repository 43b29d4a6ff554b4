//! The problems of one file.

use crate::Problem;

/// Problems beyond this many are only counted.
const MAX_LISTED: usize = 1000;

/// A list of problems whose size is bounded.
#[derive(Default)]
pub(crate) struct Problems {
    listed: Vec<Problem>,
    unlisted: usize,
    /// Set while lines are those of another file that belongs to this one.
    pub(crate) other_file: Option<String>,
}

impl Problems {
    /// Notes that the value on `line` cannot be read.
    pub(crate) fn add(&mut self, mut problem: Problem) {
        if let Some(file) = &self.other_file {
            problem.cause = format!("{file}:{}: {}", problem.line, problem.cause);
            problem.line = 1;
        }
        if self.listed.len() < MAX_LISTED {
            self.listed.push(problem);
        } else {
            self.unlisted += 1;
        }
    }

    /// Adds all of `others`.
    pub(crate) fn absorb(&mut self, others: Problems) {
        self.unlisted += others.unlisted;
        for problem in others.listed {
            self.add(problem);
        }
    }

    /// In the order of the file. The last one says how many more there are.
    pub(crate) fn into_list(mut self) -> Vec<Problem> {
        self.listed.sort_by_key(|problem| problem.line);
        let unlisted = self.unlisted;
        if unlisted > 0
            && let Some(last) = self.listed.last_mut()
        {
            last.cause += &format!(" (and {unlisted} later lines cannot be read)");
        }
        self.listed
    }
}
