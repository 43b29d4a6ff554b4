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

/// The project of a session that started in `start`. Agents may be started anywhere in a repository,
/// so that is the nearest folder of the repository that has a policy.
pub(super) fn project_root(start: &Path) -> &Path {
    let has_policy = |folder: &&Path| folder.join(PROJECT_POLICY).exists();
    if has_policy(&start) {
        return start;
    }
    let Some(levels) = start
        .ancestors()
        .position(|folder| folder.join(".git").exists())
    else {
        return start;
    };
    start
        .ancestors()
        .take(levels + 1)
        .find(has_policy)
        .unwrap_or(start)
}
