//! What a person, the operator or the model said.

use serde::{Deserialize, Serialize};

use crate::json::Text;

/// One message of a conversation. A tool's result is never one.
#[derive(Clone, Debug)]
pub struct Message {
    pub role: Role,
    pub text: Text,
}

/// How a host that tells of the same messages again and again knows one of them.
#[derive(Clone, Copy)]
pub struct MessageId<'a> {
    pub id: &'a str,
    /// It is its role's last. If another has been told since, the host has gone back, and it is new
    /// again.
    pub is_latest: bool,
}

/// Who said a message. The names are a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    System,
    Assistant,
}

impl Role {
    /// The role that has this name.
    pub fn named(name: &str) -> Option<Role> {
        let roles = [Role::User, Role::System, Role::Assistant];
        roles.into_iter().find(|role| role.as_str() == name)
    }

    /// The word that policies, histories and native traces use.
    pub fn as_str(self) -> &'static str {
        match self {
            Role::User => "user",
            Role::System => "system",
            Role::Assistant => "assistant",
        }
    }
}

/// What a policy keeps messages for. The names are a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum MessageUse {
    /// The list of `messages(…)` for this role.
    List(Role),
    /// The source `user` of origins.
    Origins,
}

impl MessageUse {
    /// Whether it needs the text of a message of this role.
    pub(crate) fn reads(self, role: Role) -> bool {
        match self {
            MessageUse::List(listed) => listed == role,
            MessageUse::Origins => role != Role::Assistant,
        }
    }
}
