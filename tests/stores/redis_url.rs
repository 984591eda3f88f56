use nameguard::store::RedisUrl;
use testkit::redis::Redis;

use crate::support::*;

#[test]
fn a_url_is_shown_in_full_without_its_passwords() {
    for (typed, shown) in [
        ("redis://cache", "redis://cache:6379"),
        (" REDIS://Cache:6381/\r\n", "redis://cache:6381"),
        ("valkeys://[::1]/2?ca=/a@b/ca.pem", "rediss://[::1]:6379/2"),
        (
            "redis://:secret@redis_durable:6381/0",
            "redis://:***@redis_durable:6381",
        ),
        ("redis://me:se/cr@et?#:@cache", "redis://me:***@cache:6379"),
        ("unix:///run/a@/redis.sock", "unix:///run/a@/redis.sock"),
        ("unix://me:secret@/run/r?db=2", "unix://me:***@/run/r?db=2"),
        ("redis+unix:///run/r?pass=secret", "unix://:***@/run/r"),
        (
            "rediss://cache/0?ssl_cert_reqs=CERT_REQUIRED&socket_timeout=5",
            "rediss://cache:6379",
        ),
        ("redis+cluster://a:7000, b", "redis+cluster://a:7000,b:6379"),
        (
            "rediss+sentinel://a,b:5000/names/1?sentinel_password=sec@ret",
            "rediss+sentinel://a:26379,b:5000/names/1",
        ),
    ] {
        let url: RedisUrl = typed.parse().unwrap();
        assert_eq!(
            (url.to_string(), format!("{url:?}")),
            (shown.into(), shown.into())
        );
    }
}

#[test]
fn a_bad_url_is_explained_and_never_quoted() {
    for (typed, cause) in [
        ("cache:6379", "starts with redis://"),
        ("http://:secret@cache", "starts with redis://"),
        ("redis://", "expected host"),
        ("redis://me:secret", "expected host"),
        ("redis://:secret@cache:70000", "1 to 65535"),
        ("redis://:secret?x=1@cache", "%3F"),
        ("redis://secret@cache", ":password@"),
        ("redis://:secret%ff@cache", "%25"),
        ("redis://cache/secret", "database must be a number"),
        ("redis://a,b", "several hosts"),
        ("redis://cache?pasword=secret", "unknown option"),
        ("rediss://cache?ssl_cert_reqs=none", "always verified"),
        ("rediss://cache?ssl_check_hostname=False", "always verified"),
        ("unix://redis.sock", "absolute"),
        ("unix:///run/r?db=secret", "database must be a number"),
        ("redis://cache?ca=ca.pem", "rediss"),
        ("rediss://cache?cert=cert.pem", "go together"),
        ("redis+sentinel://:secret@a,b", "names its service"),
        ("redis+cluster://a/1", "only database 0"),
    ] {
        let error = typed.parse::<RedisUrl>().unwrap_err();
        let text = format!("{error} {error:?}");
        assert!(
            text.contains(cause) && !text.contains("secret"),
            "{typed}: {text}"
        );
    }
}

#[tokio::test]
async fn a_password_works_pasted_as_it_is_or_escaped() {
    let server = Redis::start().await;
    server
        .run(&["ACL", "SETUSER", "me", "on", ">a/b+c@d#e?:=", "~*", "+@all"])
        .await;
    for password in ["a/b+c@d#e?:=", "a%2Fb%2Bc%40d%23e%3F%3A%3D"] {
        put(
            &connect(&format!(
                "redis://me:{password}@127.0.0.1:{}",
                server.port()
            )),
            "s",
            "x",
        )
        .await;
    }
}

#[tokio::test]
async fn a_unix_socket_reaches_the_database_that_it_names() {
    let server = Redis::start().await;
    let store = connect(&format!("unix://{}?db=2", server.socket().display()));
    put(&store, "s", "x").await;
    assert_eq!(scan(&store).await["s"], "x");
    assert_eq!(
        load(&connect(&format!("{}/2", server.url())), "s").await,
        "x"
    );
}
