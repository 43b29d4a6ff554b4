//! Where the hook finds its policy and keeps its state, unless it is told otherwise.

use std::{
    env,
    path::{Path, PathBuf},
};

use etcetera::BaseStrategy;

/// The folder of a project that holds its policy.
pub(super) const PROJECT_POLICY: &str = ".assay";

fn user_folders() -> Result<impl BaseStrategy, String> {
    etcetera::choose_base_strategy().map_err(|error| error.to_string())
}

pub(super) fn home() -> Result<PathBuf, String> {
    Ok(user_folders()?.home_dir().to_owned())
}

/// The folder of the policy that holds in all of the user's projects.
pub(super) fn user_policy() -> Result<PathBuf, String> {
    Ok(user_folders()?.config_dir().join("assay"))
}

pub(super) fn state_file() -> Result<PathBuf, String> {
    let folders = user_folders()?;
    let folder = folders.state_dir().unwrap_or_else(|| folders.data_dir());
    Ok(folder.join("assay").join("hook.db"))
}

/// The folder that an environment variable names, if it is set.
pub(super) fn in_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
}

/// The project of a session that started in `start`, which may be anywhere in a repository. It is the
/// nearest folder that has a policy, or else the repository's root.
pub(super) fn project_root(start: &Path) -> &Path {
    let has_policy = |folder: &&Path| folder.join(PROJECT_POLICY).exists();
    if has_policy(&start) {
        return start;
    }
    // Some people keep their home in git, and that does not make it their project.
    let home = home().unwrap_or_default();
    let repositories: Vec<_> = start
        .ancestors()
        .take_while(|folder| *folder != home)
        .filter(|folder| folder.join(".git").exists())
        .collect();
    // A repository inside another does not escape the outer one's policy.
    let (Some(innermost), Some(outermost)) = (repositories.first(), repositories.last()) else {
        return start;
    };
    let mut folders = start
        .ancestors()
        .take_while(|folder| folder.starts_with(outermost));
    folders.find(has_policy).unwrap_or(innermost)
}
