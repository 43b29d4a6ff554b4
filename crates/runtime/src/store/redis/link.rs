//! Connecting to Redis, and the names of what Assay keeps there.

use std::{
    io,
    sync::Once,
    time::{Duration, Instant},
};

use redis::{Client, Connection, InfoDict, RedisResult};

use crate::{
    failure::DEFAULT_TIMEOUT,
    log,
    store::{FORMAT, Realm},
};

/// Claims the state for this format, unless a later one has. From then on a process of format 1
/// can commit nothing, so each hash can be migrated when it is first read.
const CLAIM_FORMAT: &str = r"
    local format = redis.call('GET', KEYS[1])
    if format and format ~= '1' then return format end
    redis.call('SET', KEYS[1], ARGV[1])
    return ARGV[1]";

/// The Redis keys of one realm.
pub(super) struct Names {
    pub(super) format: String,
    /// A hash of the global cells.
    pub(super) global: String,
    /// A sorted set of the cells that expire, by when they do.
    pub(super) expiries: String,
    prefix: &'static str,
}

impl Names {
    pub(super) fn new(realm: Realm) -> Names {
        let prefix = match realm {
            Realm::Enforcing => "assay",
            Realm::Observing => "assay:observe",
        };
        Names {
            format: format!("{prefix}:format"),
            global: format!("{prefix}:global"),
            expiries: format!("{prefix}:expiries"),
            prefix,
        }
    }

    /// A hash of one conversation's cells.
    pub(super) fn conversation(&self, name: &str) -> String {
        format!("{}:conversation:{name}", self.prefix)
    }
}

fn time_left(deadline: Instant) -> RedisResult<Duration> {
    let left = deadline.saturating_duration_since(Instant::now());
    if left.is_zero() {
        return Err(io::Error::other("the deadline passed").into());
    }
    Ok(left)
}

/// The connection, set to give up on its next reply at `deadline`.
pub(super) fn until(
    connection: &mut Connection,
    deadline: Instant,
) -> RedisResult<&mut Connection> {
    connection.set_read_timeout(Some(time_left(deadline)?))?;
    Ok(connection)
}

/// Why there is no connection.
pub(super) enum Unconnected {
    Unreachable(redis::RedisError),
    /// The state has this format, which is not ours.
    OtherFormat(String),
}

impl From<redis::RedisError> for Unconnected {
    fn from(error: redis::RedisError) -> Self {
        Unconnected::Unreachable(error)
    }
}

impl From<Unconnected> for redis::RedisError {
    fn from(cause: Unconnected) -> Self {
        match cause {
            Unconnected::Unreachable(error) => error,
            Unconnected::OtherFormat(other) => io::Error::other(format!(
                "the state in Redis has format {other}, and this version reads formats up to {FORMAT}"
            ))
            .into(),
        }
    }
}

/// Makes connections to one server.
pub(super) struct Connector {
    client: Client,
    eviction_checked: Once,
}

impl Connector {
    pub(super) fn new(url: &str) -> io::Result<Connector> {
        // The error is not passed on, since it could quote a password.
        let client =
            Client::open(url).map_err(|_| io::Error::other("the Redis URL is not valid"))?;
        Ok(Connector {
            client,
            eviction_checked: Once::new(),
        })
    }

    pub(super) fn connect(
        &self,
        names: &Names,
        deadline: Instant,
    ) -> Result<Connection, Unconnected> {
        // The handshake applies its time-out to each of its replies.
        let mut connection = self
            .client
            .get_connection_with_timeout(time_left(deadline)? / 4)?;
        connection.set_write_timeout(Some(DEFAULT_TIMEOUT))?;
        let mut claim = redis::cmd("EVAL");
        claim
            .arg(CLAIM_FORMAT)
            .arg(1)
            .arg(&names.format)
            .arg(FORMAT);
        let format: String = claim.query(until(&mut connection, deadline)?)?;
        if format != FORMAT.to_string() {
            return Err(Unconnected::OtherFormat(format));
        }
        if !self.eviction_checked.is_completed() {
            let memory = match redis::cmd("INFO")
                .arg("memory")
                .query(until(&mut connection, deadline)?)
            {
                Err(error) if error.is_io_error() => return Err(error.into()),
                // A user may lack the right to ask.
                answer => answer.ok(),
            };
            self.eviction_checked.call_once(|| warn_of_eviction(memory));
        }
        Ok(connection)
    }
}

fn warn_of_eviction(memory: Option<InfoDict>) {
    const DANGER: &str = "a conversation that it evicts gets fresh limits";
    let setting = |name| {
        memory
            .as_ref()
            .and_then(|memory| memory.get::<String>(name))
    };
    match (
        setting("maxmemory").as_deref(),
        setting("maxmemory_policy").as_deref(),
    ) {
        (Some("0"), _) | (_, Some("noeviction")) => {}
        (_, Some(policy)) => log::warn(&format!(
            "Redis may evict keys under its maxmemory-policy `{policy}`, and {DANGER}; \
            set it to `noeviction`"
        )),
        (_, None) => log::warn(&format!(
            "Redis does not say whether it may evict keys, and {DANGER}; \
            see that its maxmemory-policy is `noeviction`"
        )),
    }
}
