//! Cells in Redis or Valkey: one hash for each conversation and one for global cells.
//!
//! A decision reads cells one by one. A single script then commits if none of them has changed, and
//! knows nothing of what they mean.

use std::{
    cell::RefCell,
    hash::BuildHasher,
    io,
    time::{Duration, Instant},
};

use assay_engine::{Cell, CellKey, Cells, Halt};
use foldhash::HashMap;
use parking_lot::Mutex;
use redis::{Client, Connection, RedisError, RedisResult, Script};

use super::{Access, FORMAT, Store, Work, decode, encode};
use crate::{Failure, log};

const FORMAT_KEY: &str = "assay:format";
const GLOBAL_KEY: &str = "assay:global";
/// After Redis has kept one call waiting to its deadline, others are refused at once for this long.
const PAUSE: Duration = Duration::from_millis(500);

/// Keys: format, global cells, the conversation's cells. Arguments: format, time to live, the number of
/// reads, and then each read and each write as key number, field and value, where "" is no value.
const COMMIT: &str = r"
    local format = redis.call('GET', KEYS[1])
    if not format then redis.call('SET', KEYS[1], ARGV[1])
    elseif format ~= ARGV[1] then return redis.error_reply('FORMAT the state has format ' .. format) end
    local writes = 4 + 3 * tonumber(ARGV[3])
    for i = 4, writes - 1, 3 do
        if (redis.call('HGET', KEYS[tonumber(ARGV[i])], ARGV[i + 1]) or '') ~= ARGV[i + 2] then return 0 end
    end
    for i = writes, #ARGV, 3 do
        local key = KEYS[tonumber(ARGV[i])]
        if ARGV[i + 2] == '' then redis.call('HDEL', key, ARGV[i + 1]) else redis.call('HSET', key, ARGV[i + 1], ARGV[i + 2]) end
    end
    if KEYS[3] then redis.call('PEXPIRE', KEYS[3], ARGV[2]) end
    return 1";

pub(super) struct Redis {
    client: Client,
    commit: Script,
    /// Few, since every further connection is one more rival for a global cell.
    lanes: [Mutex<Option<Connection>>; 2],
    paused_until: Mutex<Instant>,
}

fn time_left(deadline: Instant) -> RedisResult<Duration> {
    Some(deadline.saturating_duration_since(Instant::now()))
        .filter(|left| !left.is_zero())
        .ok_or_else(|| io::Error::other("the deadline passed").into())
}

fn until(connection: &mut Connection, deadline: Instant) -> RedisResult<&mut Connection> {
    connection.set_read_timeout(Some(time_left(deadline)?))?;
    Ok(connection)
}

struct View<'a> {
    connection: RefCell<&'a mut Connection>,
    access: &'a Access<'a>,
    conversation_key: String,
    read: RefCell<HashMap<CellKey, Option<String>>>,
    error: RefCell<Option<RedisError>>,
}

impl Cells for View<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        let hash = if self.access.owner(key)?.is_some() {
            &self.conversation_key
        } else {
            GLOBAL_KEY
        };
        let mut read = self.read.borrow_mut();
        if !read.contains_key(key) {
            let text = until(&mut self.connection.borrow_mut(), self.access.deadline)
                .and_then(|it| redis::cmd("HGET").arg(hash).arg(key.to_string()).query(it));
            read.insert(
                key.clone(),
                text.map_err(|error| self.error.replace(Some(error)))
                    .or(Err(Halt::Store))?,
            );
        }
        decode(read.get(key).and_then(Option::as_deref))
    }
}

enum Attempt {
    Committed,
    Overtaken,
    /// With whether the commit may have been sent.
    Broken(RedisError, bool),
}

impl Redis {
    /// Redis need not be up yet, but what it holds must be readable.
    pub(super) fn open(url: &str) -> io::Result<Redis> {
        let client =
            Client::open(url).map_err(|_| io::Error::other("the Redis URL is not valid"))?;
        let store = Redis {
            client,
            commit: Script::new(COMMIT),
            lanes: Default::default(),
            paused_until: Mutex::new(Instant::now()),
        };
        match store.connect(Instant::now() + PAUSE).and_then(|mut it| {
            redis::cmd("GET")
                .arg(FORMAT_KEY)
                .query::<Option<String>>(&mut it)
        }) {
            Ok(Some(other)) if other != FORMAT.to_string() => {
                return Err(io::Error::other(format!(
                    "the state in Redis has format {other}, and this version reads format {FORMAT}"
                )));
            }
            Ok(_) => {}
            Err(error) => log::error(&format!("Redis cannot be used yet: {error}")),
        }
        Ok(store)
    }

    fn connect(&self, deadline: Instant) -> RedisResult<Connection> {
        // The handshake applies its time-out to each of its replies.
        let mut connection = self
            .client
            .get_connection_with_timeout(time_left(deadline)? / 4)?;
        connection.set_write_timeout(Some(crate::DEFAULT_TIMEOUT))?;
        until(&mut connection, deadline)?;
        Ok(connection)
    }

    fn attempt(
        &self,
        connection: &mut Connection,
        access: &Access,
        work: &mut Work,
    ) -> Result<Attempt, Failure> {
        let conversation_key = format!(
            "assay:conversation:{}",
            access.conversation.unwrap_or_default()
        );
        let view = View {
            connection: RefCell::new(connection),
            access,
            conversation_key,
            read: RefCell::default(),
            error: RefCell::default(),
        };
        let effects = access.effects(&view, work);
        if let Some(error) = view.error.take() {
            return Ok(Attempt::Broken(error, false));
        }
        let (effects, read) = (effects?, view.read.take());
        let mut script = self.commit.key(FORMAT_KEY);
        script
            .key(GLOBAL_KEY)
            .key(access.conversation.map(|_| &view.conversation_key));
        script
            .arg(FORMAT)
            .arg(access.time_to_live.as_millis().clamp(1, 1 << 48) as u64)
            .arg(read.len());
        let written = effects
            .into_iter()
            .map(|(key, cell)| Ok((key, cell.as_ref().map(encode).transpose()?)));
        for (key, text) in read
            .into_iter()
            .chain(written.collect::<Result<Vec<_>, Failure>>()?)
        {
            script
                .arg(if key.global { 2 } else { 3 })
                .arg(key.to_string())
                .arg(text.unwrap_or_default());
        }
        Ok(
            match until(view.connection.into_inner(), access.deadline)
                .and_then(|it| script.invoke(it))
            {
                Ok(true) => Attempt::Committed,
                Ok(false) => Attempt::Overtaken,
                Err(error) => Attempt::Broken(error, true),
            },
        )
    }
}

impl Store for Redis {
    fn transact(&self, access: &Access, work: &mut Work) -> Result<(), Failure> {
        let lane = foldhash::fast::FixedState::default().hash_one(access.conversation) as usize
            % self.lanes.len();
        let mut lane = self
            .lanes
            .get(lane)
            .and_then(|it| it.try_lock_until(access.deadline))
            .ok_or(Failure::Timeout)?;
        let (started, mut may_be_stale) = (Instant::now(), lane.is_some());
        if started < *self.paused_until.lock() {
            return Err(Failure::Timeout);
        }
        let error = loop {
            let connection = match lane
                .take()
                .map_or_else(|| self.connect(access.deadline), Ok)
            {
                Ok(connection) => lane.insert(connection),
                Err(error) => break error,
            };
            match self.attempt(connection, access, work)? {
                Attempt::Committed => return Ok(()),
                Attempt::Overtaken => {}
                // Redis may have restarted since this connection was last used.
                Attempt::Broken(error, false)
                    if !error.is_timeout() && std::mem::take(&mut may_be_stale) =>
                {
                    *lane = None
                }
                Attempt::Broken(error, _) => break error,
            }
        };
        *lane = None;
        log::error(&format!("the Redis state failed: {error}"));
        if error.is_timeout() && started.elapsed() > PAUSE / 5 {
            *self.paused_until.lock() = Instant::now() + PAUSE;
        }
        Err(if error.is_timeout() || Instant::now() >= access.deadline {
            Failure::Timeout
        } else {
            Failure::Internal
        })
    }
}
