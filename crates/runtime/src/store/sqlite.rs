//! Cells in an SQLite file, which several local processes may share.
//!
//! Each cell has an owner: its conversation's name, or the empty text for a global cell. In the
//! observing realm, owners start with a character that no name can hold.

use std::{
    collections::BTreeMap,
    error::Error,
    fs,
    path::Path,
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, Draft, Effects, Halt, migrate_format_1};
use parking_lot::Mutex;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior, config::DbConfig,
    params,
};

use super::{
    Access, FORMAT, Realm, SWEPT_PER_ROUND, Store, Work, decode, encode, expire,
    now_in_microseconds,
};
use crate::{failure::Failure, log};

/// "ASAY", so that another program's database is never taken for ours.
const APPLICATION_ID: u32 = 0x4153_4159;

const TABLES_OF_FORMAT_1: &str = "
    CREATE TABLE cells (
        conversation TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (conversation, key)
    ) WITHOUT ROWID;
    CREATE TABLE conversations (name TEXT PRIMARY KEY, expires_ms INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX by_expiry ON conversations (expires_ms);";

/// The new column also makes every write fail for a process of format 1 that is still running.
const TABLES_OF_FORMAT_2: &str = "
    ALTER TABLE cells ADD COLUMN expires_us INTEGER;
    CREATE INDEX cells_by_expiry ON cells (expires_us) WHERE expires_us IS NOT NULL;";

pub(super) struct Sqlite {
    connection: Mutex<Connection>,
    /// What the owners of this realm start with.
    prefix: &'static str,
}

/// SQLite's own waiting backs off so far that a busy process would starve the others.
fn patiently<T>(
    deadline: Instant,
    mut attempt: impl FnMut() -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    loop {
        match attempt() {
            Err(error) if is_busy(&error) && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_micros(100))
            }
            other => return other,
        }
    }
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

fn failure(error: rusqlite::Error) -> Failure {
    log::error(&format!(
        "the SQLite state failed: {error}. Calls that need history are refused until the file of `--state` can be written"
    ));
    if is_busy(&error) {
        Failure::Timeout
    } else {
        Failure::Store
    }
}

fn begin(connection: &Connection, deadline: Instant) -> rusqlite::Result<Transaction<'_>> {
    patiently(deadline, || {
        Transaction::new_unchecked(connection, TransactionBehavior::Immediate)
    })
}

impl Sqlite {
    pub(super) fn open(path: &Path, realm: Realm) -> Result<Sqlite, Box<dyn Error>> {
        const NO_FILE: &str = "it names no file, so all state would be lost when the process ends";
        if path.to_string_lossy().trim().is_empty() {
            return Err(NO_FILE.into());
        }
        let deadline = Instant::now() + Duration::from_secs(10);
        let connection = Connection::open(path)?;
        // SQLite has further names for a database that it throws away, such as `:memory:`.
        if connection.path() == Some("") {
            return Err(NO_FILE.into());
        }
        let setup = begin(&connection, deadline)?;
        let number = |query: &str| setup.query_row(query, [], |row| row.get::<_, u32>(0));
        let is_empty = number("SELECT count(*) FROM sqlite_schema")? == 0;
        match (
            number("PRAGMA application_id")?,
            number("PRAGMA user_version")?,
        ) {
            (APPLICATION_ID, FORMAT) => {}
            (APPLICATION_ID, 1) => upgrade_from_format_1(&setup)?,
            (APPLICATION_ID, other) => {
                return Err(format!(
                    "it has format {other}, and this version reads formats up to {FORMAT}"
                )
                .into());
            }
            (0, _) if is_empty => {
                setup.execute_batch(TABLES_OF_FORMAT_1)?;
                setup.pragma_update(None, "application_id", APPLICATION_ID)?;
                upgrade_from_format_1(&setup)?;
            }
            _ => return Err("it is another program's database".into()),
        }
        setup.commit()?;
        patiently(deadline, || {
            connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        })?;
        connection.busy_timeout(Duration::ZERO)?;
        Ok(Sqlite {
            connection: Mutex::new(connection),
            prefix: match realm {
                Realm::Enforcing => "",
                Realm::Observing => "\u{2}",
            },
        })
    }

    /// Closing folds SQLite's log into the file and waits for the disk, which takes longer than all
    /// else that a hook does. So that is left to every few processes.
    pub(super) fn for_brief_use(self) -> Result<Sqlite, Box<dyn Error>> {
        /// Each process reads the whole log when it opens the file.
        const MAX_LOG_BYTES: u64 = 256 << 10;
        let connection = self.connection.lock();
        let log = fs::metadata(format!("{}-wal", connection.path().unwrap_or_default()));
        let is_short = log.is_ok_and(|log| log.len() < MAX_LOG_BYTES);
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, is_short)?;
        drop(connection);
        Ok(self)
    }
}

fn upgrade_from_format_1(connection: &Connection) -> Result<(), Box<dyn Error>> {
    const UNREADABLE: &str = "its cells of format 1 cannot be migrated";
    #[cfg(unix)]
    make_private(connection)?;
    connection.execute_batch(TABLES_OF_FORMAT_2)?;
    let mut list_owners = connection.prepare("SELECT DISTINCT conversation FROM cells")?;
    let mut list_cells =
        connection.prepare("SELECT key, value FROM cells WHERE conversation = ?1")?;
    let owners: Result<Vec<String>, _> = list_owners.query_map([], |row| row.get(0))?.collect();
    for owner in owners? {
        let rows = list_cells.query_map([&owner], |row| Ok((row.get(0)?, row.get(1)?)))?;
        let stored: Vec<(String, String)> = rows.collect::<Result<_, _>>()?;
        let texts = stored
            .iter()
            .map(|(key, value)| (key.as_str(), value.as_str()));
        let effects = migrate_format_1(texts, false).map_err(|_| UNREADABLE)?;
        Rows::of_one_owner(connection, &owner)
            .write(effects)
            .map_err(|_| UNREADABLE)?;
    }
    Ok(connection.pragma_update(None, "user_version", FORMAT)?)
}

/// Keeps other users out, since cells hold arguments and results. Files that SQLite makes later
/// take the database's own mode.
#[cfg(unix)]
fn make_private(connection: &Connection) -> std::io::Result<()> {
    use std::{io::ErrorKind, os::unix::fs::PermissionsExt};
    let path = connection.path().unwrap_or_default();
    for suffix in ["", "-wal", "-shm"] {
        match fs::set_permissions(format!("{path}{suffix}"), fs::Permissions::from_mode(0o600)) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                log::warn(&format!(
                    "`{path}{suffix}` belongs to another user, so its mode is left as it is"
                ));
            }
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// The rows that one transaction can reach.
struct Rows<'a> {
    connection: &'a Connection,
    conversation: Option<&'a str>,
    global: &'a str,
}

impl<'a> Rows<'a> {
    fn of_one_owner(connection: &'a Connection, owner: &'a str) -> Self {
        Rows {
            connection,
            conversation: Some(owner),
            global: owner,
        }
    }

    fn owner(&self, key: &CellKey) -> Result<&str, Halt> {
        if key.global {
            Ok(self.global)
        } else {
            self.conversation.ok_or(Halt::NoHistory)
        }
    }

    fn select(&self, owner: &str, key: &CellKey) -> rusqlite::Result<Option<String>> {
        let mut query = self
            .connection
            .prepare_cached("SELECT value FROM cells WHERE conversation = ?1 AND key = ?2")?;
        query
            .query_row([owner, &key.to_string()], |row| row.get(0))
            .optional()
    }

    fn write(&self, effects: Effects) -> Result<(), Failure> {
        const REPLACE: &str = "REPLACE INTO cells VALUES (?1, ?2, ?3, ?4)";
        const DELETE: &str = "DELETE FROM cells WHERE conversation = ?1 AND key = ?2";
        let mut replace = self.connection.prepare_cached(REPLACE).map_err(failure)?;
        let mut delete = self.connection.prepare_cached(DELETE).map_err(failure)?;
        for (key, cell) in effects {
            let owner = self.owner(&key)?;
            let key = key.to_string();
            let written = match cell {
                Some(cell) => replace.execute(params![owner, key, encode(&cell)?, cell.expires()]),
                None => delete.execute([owner, &key]),
            };
            written.map_err(failure)?;
        }
        Ok(())
    }
}

impl Cells for Rows<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        let text = self
            .select(self.owner(key)?, key)
            .map_err(|_| Halt::Store)?;
        decode(text.as_deref())
    }
}

/// Drops this conversation if it has expired, and a few others that have, and then renews it.
fn renew(connection: &Connection, name: &str, time_to_live: Duration) -> rusqlite::Result<()> {
    const EXPIRED: &str = "
        SELECT name FROM conversations WHERE name = ?1 AND expires_ms <= ?2
        UNION SELECT name FROM (SELECT name FROM conversations WHERE expires_ms <= ?2 LIMIT 2)";
    const EXTEND: &str = "
        INSERT INTO conversations VALUES (?1, ?2)
        ON CONFLICT DO UPDATE SET expires_ms = ?2 WHERE expires_ms < ?3";
    let now = jiff::Timestamp::now().as_millisecond();
    let mut query = connection.prepare_cached(EXPIRED)?;
    let expired: Result<Vec<String>, _> = query
        .query_map(params![name, now], |row| row.get(0))?
        .collect();
    for old in expired? {
        connection
            .prepare_cached("DELETE FROM cells WHERE conversation = ?1")?
            .execute([&old])?;
        connection
            .prepare_cached("DELETE FROM conversations WHERE name = ?1")?
            .execute([&old])?;
    }
    let life: i64 = time_to_live.as_millis().try_into().unwrap_or(i64::MAX);
    let needed = now.saturating_add(life);
    // With a little to spare, most transactions need not write this at all.
    let expires = needed.saturating_add(life / 1000);
    connection
        .prepare_cached(EXTEND)?
        .execute(params![name, expires, needed])?;
    Ok(())
}

/// Some of the cells that have expired, by owner, in either realm.
fn due_cells(connection: &Connection) -> rusqlite::Result<BTreeMap<String, Vec<CellKey>>> {
    let mut query = connection
        .prepare_cached("SELECT conversation, key FROM cells WHERE expires_us <= ?1 LIMIT ?2")?;
    let mut rows = query.query(params![now_in_microseconds(), SWEPT_PER_ROUND as u32])?;
    let mut due = BTreeMap::<String, Vec<CellKey>>::new();
    while let Some(row) = rows.next()? {
        if let Some(key) = CellKey::parse(&row.get::<_, String>(1)?, false) {
            due.entry(row.get(0)?).or_default().push(key);
        }
    }
    Ok(due)
}

impl Store for Sqlite {
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure> {
        let connection = self
            .connection
            .try_lock_until(access.deadline)
            .ok_or(Failure::Timeout)?;
        let transaction = begin(&connection, access.deadline).map_err(failure)?;
        let conversation = access
            .conversation
            .map(|name| format!("{}{name}", self.prefix));
        if let Some(name) = &conversation {
            renew(&transaction, name, access.time_to_live).map_err(failure)?;
        }
        let rows = Rows {
            connection: &transaction,
            conversation: conversation.as_deref(),
            global: self.prefix,
        };
        rows.write(access.effects(&rows, work)?)?;
        transaction.commit().map_err(failure)
    }

    fn sweep(&self, deadline: Instant) -> Result<bool, Failure> {
        let connection = self
            .connection
            .try_lock_until(deadline)
            .ok_or(Failure::Timeout)?;
        let due = patiently(deadline, || due_cells(&connection)).map_err(failure)?;
        if due.is_empty() {
            return Ok(false);
        }
        let transaction = begin(&connection, deadline).map_err(failure)?;
        for (owner, keys) in &due {
            let rows = Rows::of_one_owner(&transaction, owner);
            let mut draft = Draft::new(&rows);
            expire(keys, &mut draft)?;
            rows.write(draft.effects)?;
        }
        transaction.commit().map_err(failure)?;
        Ok(true)
    }
}
