//! Does the store take writes, and will it keep them?

use std::path::Path;
use std::time::Duration;
use std::{fs, io, path};

use anyhow::ensure;

use super::finding::Finding;
use crate::cli::place::{self, Place};
use crate::cli::sessions::TRIAL;
use crate::store::{Change, Embedded, Health, RedisUrl};

const OLDEST_REDIS: (u32, u32) = (6, 2);

pub(super) async fn examine(place: Place<'_>) -> Vec<Finding> {
    let (mut findings, remedy) = match place {
        Place::Embedded(folder) if !Embedded::exists(folder) => return vec![unborn(folder)],
        Place::Embedded(folder) => (
            vec![integrity(folder)],
            "Run this as root or as the gateway's user, on a disk with room.",
        ),
        Place::Redis(url) => (
            redis(url).await,
            "See that Redis has memory to spare, and that its user may run scripts on nameguard:* keys.",
        ),
    };
    if !findings.iter().any(Finding::is_failure) {
        let write = match try_a_write(place).await {
            Ok(()) => Finding::ok(format!("{place} takes writes")),
            Err(error) => {
                Finding::failure(format!("{place} takes no writes: {error:#}")).remedy(remedy)
            }
        };
        findings.insert(0, write);
    }
    findings
}

/// Writes and erases an id that no session can have.
async fn try_a_write(place: Place<'_>) -> anyhow::Result<()> {
    let store = place.attach()?;
    let session = format!("{TRIAL}{}", fastrand::u64(..));
    for (expected, bytes) in [("", "trial"), ("trial", "")] {
        let change = Change {
            expected: expected.as_bytes(),
            bytes: bytes.as_bytes(),
            keep_for: Some(Duration::from_secs(60)),
        };
        let instead = store.replace(&session, change).await?;
        ensure!(instead.is_none(), "it lost a write");
    }
    Ok(())
}

fn integrity(folder: &Path) -> Finding {
    match Embedded::attach(folder).and_then(|store| store.verify()) {
        Ok(()) => Finding::ok(format!("{} has no damaged page", folder.display())),
        Err(error) => Finding::failure(error),
    }
}

/// The store is left for the gateway to create, which may run as another user.
fn unborn(folder: &Path) -> Finding {
    let try_creating = || -> io::Result<()> {
        let folder = path::absolute(folder)?;
        let parent = folder.ancestors().find(|it| it.exists()).unwrap_or(&folder);
        let trial = parent.join(format!(".nameguard-check-{}", fastrand::u64(..)));
        fs::create_dir(&trial).and_then(|()| fs::remove_dir(&trial))
    };
    let folder = folder.display();
    match try_creating() {
        Ok(()) => Finding::ok(format!(
            "{folder} has no store yet; the gateway will create one"
        )),
        Err(error) => Finding::failure(format!("cannot create a store in {folder}: {error}"))
            .remedy("Give --data-dir a folder that the gateway's user can write to."),
    }
}

async fn redis(url: &RedisUrl) -> Vec<Finding> {
    let unusable = |what: &dyn std::fmt::Display, error| {
        let remedy = "Start Redis, or correct the address, password and TLS options in --redis.";
        vec![Finding::failure(format!("cannot use {what}: {error}")).remedy(remedy)]
    };
    let primaries = match async { place::redis(url)?.primaries().await }.await {
        Ok(primaries) => primaries,
        Err(error) => return unusable(url, error),
    };
    let examine = |(server, health): (String, Result<Health, _>)| match health {
        Ok(health) => match unfit(&server, &health) {
            Some(failure) => vec![failure],
            None => vec![persistence(&server, &health), eviction(&server, &health)],
        },
        Err(error) => unusable(&server, error),
    };
    primaries.into_iter().flat_map(examine).collect()
}

fn unfit(server: &str, Health { info, .. }: &Health) -> Option<Finding> {
    let version: String = info.get("redis_version").unwrap_or_default();
    let mut numbers = version.split('.').map_while(|number| number.parse().ok());
    let number = numbers.next().zip(numbers.next());
    let is = |what: &str, remedy| Finding::failure(format!("{server} is {what}")).remedy(remedy);
    if number.is_some_and(|number| number < OLDEST_REDIS) {
        let remedy = "Use Redis 6.2 or later, or Valkey.";
        Some(is(&format!("Redis {version}"), remedy))
    } else if info.get("role").is_some_and(|it: String| it != "master") {
        let remedy = "Name the primary, or use a redis+sentinel:// URL.";
        Some(is("a replica", remedy))
    } else {
        None
    }
}

fn persistence(server: &str, health: &Health) -> Finding {
    let warning = match (health.info.get("aof_enabled"), health.save.as_deref()) {
        (Some(true), _) => {
            let exposure = match health.appendfsync.as_deref() {
                Some("no") => "; with appendfsync no, a crash of its machine loses about 30 s",
                Some("everysec") => {
                    "; with appendfsync everysec, a crash of its machine loses about 1 s"
                }
                _ => "",
            };
            return Finding::ok(format!("{server} keeps an append-only file{exposure}"));
        }
        (Some(false), Some("")) => {
            "has no persistence, so a restart forgets who named every session"
        }
        (Some(false), _) => {
            "has no append-only file, so a crash forgets the renames since its last snapshot"
        }
        (None, _) => "does not let this user see whether it has persistence",
    };
    Finding::warning(format!("{server} {warning}"))
        .remedy("Use a Redis with `appendonly yes`, such as Agenta's redis-durable.")
}

fn eviction(server: &str, health: &Health) -> Finding {
    let warning = match health.info.get::<String>("maxmemory_policy").as_deref() {
        Some("noeviction") => return Finding::ok(format!("{server} evicts nothing")),
        Some(policy) if policy.starts_with("volatile") => {
            format!(
                "has the eviction policy {policy}, which drops locks and unanswered writes when it is full"
            )
        }
        Some(policy) => {
            format!("has the eviction policy {policy}, which drops people's names when it is full")
        }
        None => "does not let this user see its eviction policy".to_owned(),
    };
    Finding::warning(format!("{server} {warning}"))
        .remedy("Use a Redis with `maxmemory-policy noeviction`, such as Agenta's redis-durable.")
}
