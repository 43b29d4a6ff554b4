//! The policy of a project: its own together with the user's, unless `--policy` names another.

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use assay_engine::{GivenParameter, Policy};
use assay_runtime::policy_files::{self, LoadError};

use super::folders::{self, PROJECT_POLICY};
use crate::arguments::HookOptions;

/// The files and folders of each layer.
pub(super) fn layers(options: &HookOptions, root: &Path) -> Result<Vec<Vec<PathBuf>>, String> {
    if !options.policy.is_empty() {
        // An agent runs its hooks in whichever folder it has moved to.
        return Ok(vec![
            options.policy.iter().map(|path| root.join(path)).collect(),
        ]);
    }
    // The user's comes first, so that a cloned repository cannot change what it means.
    let wanted = [folders::user_policy()?, root.join(PROJECT_POLICY)];
    let mut layers = Vec::new();
    for folder in &wanted {
        // One that cannot be looked at is not missing, and fails to load.
        if !folder
            .symlink_metadata()
            .is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            layers.push(vec![folder.clone()]);
        }
    }
    if layers.is_empty() {
        let [users, own] = wanted.map(|folder| folder.display().to_string());
        return Err(format!(
            "there is no policy in `{own}` or `{users}`. `assay hook install` writes one, and `assay hook uninstall` removes the hook"
        ));
    }
    Ok(layers)
}

pub(super) fn load(options: &HookOptions, root: &Path) -> Result<Policy, LoadError> {
    let mut sources = Vec::new();
    for roots in layers(options, root).map_err(LoadError::Unreadable)? {
        sources.push(policy_files::sources(&roots)?);
    }
    let given = policy_files::parameters(options.params.given.clone());
    let mut with_project = given.clone();
    let project = GivenParameter {
        name: "project".into(),
        value: root.to_string_lossy().as_ref().into(),
        folder: PathBuf::new(),
    };
    // Of two values the later counts, so the user's own does.
    with_project.given.insert(0, project);
    let layers: Vec<_> = sources.iter().map(Vec::as_slice).collect();
    let policy = Policy::load_layers(&layers, &with_project).map_err(LoadError::Invalid)?;
    policy_files::check_given(&given, &Vec::from_iter(policy.parameter_names()))?;
    Ok(policy)
}
