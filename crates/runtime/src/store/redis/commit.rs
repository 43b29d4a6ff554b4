//! Committing a transaction with one script, which knows nothing of what cells mean.

use std::{sync::LazyLock, time::Duration};

use assay_engine::{Effects, json::Json};
use redis::{RedisResult, Script};

use super::{
    link::{Names, until},
    reader::{Hash, Snapshot, VERSION_FIELD},
};
use crate::{
    failure::Failure,
    store::{FORMAT, encode},
};

/// Keys: the format, the expiries, the global hash and the conversation's, if there is one.
/// Arguments: the format, the time to live and the number of comparisons; then for each comparison
/// the key's number, a field and its value; then for each write the same three, the cell's name
/// among the expiries, and its expiry. "" stands for none.
static SCRIPT: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        r"
    local format = redis.call('GET', KEYS[1])
    if not format then redis.call('SET', KEYS[1], ARGV[1])
    elseif format ~= ARGV[1] then return redis.error_reply('FORMAT the state has ' .. format) end
    local writes = 4 + 3 * tonumber(ARGV[3])
    for i = 4, writes - 1, 3 do
        local value = redis.call('HGET', KEYS[tonumber(ARGV[i])], ARGV[i + 1]) or ''
        if value ~= ARGV[i + 2] then return 0 end
    end
    for i = writes, #ARGV, 5 do
        local hash = KEYS[tonumber(ARGV[i])]
        if ARGV[i + 2] == '' then redis.call('HDEL', hash, ARGV[i + 1])
        else redis.call('HSET', hash, ARGV[i + 1], ARGV[i + 2]) end
        if ARGV[i + 4] ~= '' then redis.call('ZADD', KEYS[2], ARGV[i + 4], ARGV[i + 3])
        elseif ARGV[i + 3] ~= '' then redis.call('ZREM', KEYS[2], ARGV[i + 3]) end
    end
    if KEYS[4] and ARGV[2] ~= '0' and redis.call('PTTL', KEYS[4]) < tonumber(ARGV[2]) then
        redis.call('PEXPIRE', KEYS[4], ARGV[2])
    end
    return 1",
    )
});

const GLOBAL_KEY_NUMBER: u8 = 3;
const CONVERSATION_KEY_NUMBER: u8 = 4;

/// A field's value: what it must still be, or what it is to become.
struct Field {
    key_number: u8,
    name: String,
    value: String,
}

struct Write {
    field: Field,
    /// Its name among the expiries. Empty if it neither was nor will be there.
    member: String,
    expires: Option<i64>,
}

/// The arguments of the script.
#[derive(Default)]
pub(super) struct Commit {
    comparisons: Vec<Field>,
    writes: Vec<Write>,
}

/// A cell's name among the expiries.
fn member(hash: &str, field: &str) -> String {
    Json::list([hash, field]).to_text()
}

/// The hash and the field of a cell that is among the expiries.
pub(super) fn parse_member(member: &str) -> Option<(String, String)> {
    serde_json::from_str(member).ok()
}

impl Commit {
    /// Writes `effects` if all that `snapshot` has read still stands. `version` is one that no
    /// commit has had.
    pub(super) fn new(
        snapshot: &Snapshot,
        effects: &Effects,
        version: &str,
    ) -> Result<Commit, Failure> {
        let mut commit = Commit::default();
        commit.add(&snapshot.global, GLOBAL_KEY_NUMBER, effects, version)?;
        if let Some(conversation) = &snapshot.conversation {
            commit.add(conversation, CONVERSATION_KEY_NUMBER, effects, version)?;
        }
        Ok(commit)
    }

    fn add(
        &mut self,
        hash: &Hash,
        key_number: u8,
        effects: &Effects,
        new_version: &str,
    ) -> Result<(), Failure> {
        let Some(version) = &hash.version else {
            return Ok(());
        };
        let global = key_number == GLOBAL_KEY_NUMBER;
        let field = |name: &str, value: &str| Field {
            key_number,
            name: name.to_owned(),
            value: value.to_owned(),
        };
        self.comparisons.push(field(VERSION_FIELD, version));
        for name in &hash.relied_on {
            self.comparisons
                .push(field(name, hash.value(name).unwrap_or_default()));
        }

        let mut is_changed = false;
        for (key, cell) in effects.iter().filter(|(key, _)| key.global == global) {
            let name = key.to_string();
            // Deleting from a hash that has expired must not bring it back.
            is_changed |= cell.is_some() || !version.is_empty();
            let expires = cell.as_ref().and_then(|cell| cell.expires());
            let never_expires = expires.is_none() && hash.holds_lasting_cell(&name);
            self.writes.push(Write {
                member: if never_expires {
                    String::new()
                } else {
                    member(&hash.name, &name)
                },
                expires,
                field: Field {
                    key_number,
                    name,
                    value: cell.as_ref().map(encode).transpose()?.unwrap_or_default(),
                },
            });
        }
        // The global version is set once, only to say that the hash has this format.
        if is_changed && (!global || version.is_empty()) {
            self.set_version(global, new_version);
        }
        Ok(())
    }

    pub(super) fn set_version(&mut self, global: bool, version: &str) {
        self.writes.push(Write {
            field: Field {
                key_number: if global {
                    GLOBAL_KEY_NUMBER
                } else {
                    CONVERSATION_KEY_NUMBER
                },
                name: VERSION_FIELD.to_owned(),
                value: version.to_owned(),
            },
            member: String::new(),
            expires: None,
        });
    }

    /// Whether it changes nothing.
    pub(super) fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Whether it takes effect at most once, however often it is sent.
    pub(super) fn is_repeatable(&self) -> bool {
        let mut fields = self.writes.iter().map(|write| &write.field);
        self.is_empty()
            || fields.any(|field| {
                field.key_number == CONVERSATION_KEY_NUMBER && field.name == VERSION_FIELD
            })
    }

    /// Makes the same changes to what is known of the conversation.
    pub(super) fn apply_to(self, conversation: &mut Hash) {
        for Write { field, .. } in self.writes {
            if field.key_number == CONVERSATION_KEY_NUMBER {
                conversation.note_write(field.name, field.value);
            }
        }
    }

    /// False if another process came first, so that nothing was written.
    pub(super) fn send(
        &self,
        snapshot: &mut Snapshot,
        names: &Names,
        time_to_live: Duration,
    ) -> RedisResult<bool> {
        let mut script = SCRIPT.key(&names.format);
        script.key(&names.expiries).key(&names.global);
        if let Some(conversation) = &snapshot.conversation {
            script.key(&conversation.name);
        }
        // Redis refuses an expiry that overflows.
        let milliseconds = time_to_live.as_nanos().div_ceil(1_000_000).min(1 << 48) as u64;
        script
            .arg(FORMAT)
            .arg(milliseconds)
            .arg(self.comparisons.len());
        for Field {
            key_number,
            name,
            value,
        } in &self.comparisons
        {
            script.arg(key_number).arg(name).arg(value);
        }
        for Write {
            field,
            member,
            expires,
        } in &self.writes
        {
            script
                .arg(field.key_number)
                .arg(&field.name)
                .arg(&field.value)
                .arg(member);
            script.arg(expires.map(|time| time.to_string()).unwrap_or_default());
        }
        script.invoke(until(snapshot.connection, snapshot.deadline)?)
    }
}
