//! Cells in an SQLite file, which several local processes may share.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, Halt};
use parking_lot::Mutex;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior, params,
};

use super::{Access, FORMAT, Store, Work, decode, encode};
use crate::{Failure, log};

/// "ASAY", so that another program's database is never taken for ours.
const APPLICATION_ID: u32 = 0x4153_4159;

/// Global cells have the empty conversation.
const TABLES: &str = "
    CREATE TABLE cells (conversation TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (conversation, key)) WITHOUT ROWID;
    CREATE TABLE conversations (name TEXT PRIMARY KEY, expires_ms INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX by_expiry ON conversations (expires_ms);";

pub(super) struct Sqlite(Mutex<Connection>);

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
    log::error(&format!("the SQLite state failed: {error}"));
    if is_busy(&error) {
        Failure::Timeout
    } else {
        Failure::Internal
    }
}

fn begin(connection: &Connection, deadline: Instant) -> rusqlite::Result<Transaction<'_>> {
    patiently(deadline, || {
        Transaction::new_unchecked(connection, TransactionBehavior::Immediate)
    })
}

impl Sqlite {
    pub(super) fn open(path: &str) -> Result<Sqlite, Box<dyn Error>> {
        let (connection, deadline) = (
            Connection::open(path)?,
            Instant::now() + Duration::from_secs(10),
        );
        let setup = begin(&connection, deadline)?;
        let number = |query: &str| setup.query_row(query, [], |row| row.get::<_, u32>(0));
        match (
            number("PRAGMA application_id")?,
            number("PRAGMA user_version")?,
        ) {
            (APPLICATION_ID, FORMAT) => {}
            (APPLICATION_ID, other) => {
                return Err(format!(
                    "it has format {other}, and this version reads format {FORMAT}"
                )
                .into());
            }
            (0, _) if number("SELECT count(*) FROM sqlite_schema")? == 0 => {
                setup.execute_batch(&format!(
                    "{TABLES} PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT};"
                ))?;
            }
            _ => return Err("it is another program's database".into()),
        }
        setup.commit()?;
        patiently(deadline, || {
            connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
        })?;
        connection.busy_timeout(Duration::ZERO)?;
        Ok(Sqlite(Mutex::new(connection)))
    }
}

struct View<'a>(&'a Connection, &'a Access<'a>);

impl Cells for View<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        let owner = self.1.owner(key)?.unwrap_or_default();
        let query = self
            .0
            .prepare_cached("SELECT value FROM cells WHERE conversation = ?1 AND key = ?2");
        let text: Option<String> = query
            .and_then(|mut it| {
                it.query_row([owner, &key.to_string()], |row| row.get(0))
                    .optional()
            })
            .map_err(|_| Halt::Store)?;
        decode(text.as_deref())
    }
}

/// Drops this conversation if it has expired, and a few others that have, and then renews it.
fn renew(connection: &Connection, name: &str, time_to_live: Duration) -> rusqlite::Result<()> {
    let now = jiff::Timestamp::now().as_millisecond();
    let mut expired = connection.prepare_cached(
        "SELECT name FROM conversations WHERE name = ?1 AND expires_ms <= ?2
         UNION SELECT name FROM (SELECT name FROM conversations WHERE expires_ms <= ?2 LIMIT 2)",
    )?;
    for old in expired
        .query_map(params![name, now], |row| row.get(0))?
        .collect::<Result<Vec<String>, _>>()?
    {
        connection
            .prepare_cached("DELETE FROM cells WHERE conversation = ?1")?
            .execute([&old])?;
        connection
            .prepare_cached("DELETE FROM conversations WHERE name = ?1")?
            .execute([&old])?;
    }
    let expires = now.saturating_add(time_to_live.as_millis().try_into().unwrap_or(i64::MAX));
    connection
        .prepare_cached("REPLACE INTO conversations VALUES (?1, ?2)")?
        .execute(params![name, expires])
        .map(drop)
}

impl Store for Sqlite {
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure> {
        let connection = self
            .0
            .try_lock_until(access.deadline)
            .ok_or(Failure::Timeout)?;
        let transaction = begin(&connection, access.deadline).map_err(failure)?;
        if let Some(name) = access.conversation {
            renew(&transaction, name, access.time_to_live).map_err(failure)?;
        }
        for (key, cell) in access.effects(&View(&transaction, access), work)? {
            let (owner, key) = (access.owner(&key)?.unwrap_or_default(), key.to_string());
            match cell.as_ref().map(encode).transpose()? {
                Some(value) => transaction
                    .prepare_cached("REPLACE INTO cells VALUES (?1, ?2, ?3)")
                    .and_then(|mut it| it.execute([owner, &key, &value])),
                None => transaction
                    .prepare_cached("DELETE FROM cells WHERE conversation = ?1 AND key = ?2")
                    .and_then(|mut it| it.execute([owner, &key])),
            }
            .map_err(failure)?;
        }
        transaction.commit().map_err(failure)
    }
}
