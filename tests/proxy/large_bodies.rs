//! Bodies far larger than any buffer.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;

use crate::rig::Rig;
use crate::wire::{HELD_UP, Wire};

const LARGE: usize = 200_000_000;
const BLOCK: usize = 100_000;
const FLAT: u64 = 20_000_000;

/// Moves `LARGE` bytes. The receiver starts only once the sender has been held up.
async fn pump(sender: &mut Wire, receiver: &mut Wire) {
    let block = |index: usize| vec![index as u8; BLOCK];
    let (held_up, was_held_up) = tokio::sync::oneshot::channel();
    let send = async {
        let mut held_up = Some(held_up);
        for block in (0..LARGE / BLOCK).map(block) {
            let mut write = std::pin::pin!(sender.0.write_all(&block));
            while timeout(HELD_UP, &mut write).await.is_err() {
                held_up.take().map(|signal| signal.send(()));
            }
        }
    };
    let receive = async {
        was_held_up.await.expect("back-pressure");
        let mut received = vec![0; BLOCK];
        for index in 0..LARGE / BLOCK {
            receiver.0.read_exact(&mut received).await.unwrap();
            assert!(received == block(index), "block {index} differs");
        }
    };
    tokio::join!(send, receive);
}

#[tokio::test]
async fn two_hundred_megabytes_go_each_way_in_flat_memory() {
    let rig = Rig::start().await;
    let before = rig.gateway.peak_rss();
    let length = format!("content-length: {LARGE}");
    let (mut caller, mut api, _) = rig
        .relay(&["POST /api/x HTTP/1.1", "host: a", &length])
        .await;
    pump(&mut caller, &mut api).await;

    api.send_head(&["HTTP/1.1 200 OK", &length]).await;
    assert_eq!(caller.head().await.status(), 200);
    pump(&mut api, &mut caller).await;

    let growth = rig.gateway.peak_rss().saturating_sub(before);
    assert!(growth < FLAT, "memory grew by {growth} bytes");
}
