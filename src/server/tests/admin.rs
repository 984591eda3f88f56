use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use metrics_exporter_prometheus::PrometheusBuilder;
use testkit::client;

use crate::server::{Admin, bind};
use crate::store::{Change, Embedded, Store};

#[tokio::test]
async fn a_damaged_store_fails_liveness_with_the_remedy_and_leaves_people_their_route() {
    let data = tempfile::tempdir().unwrap();
    let writer = Embedded::open(data.path()).unwrap();
    let change = Change {
        expected: b"",
        bytes: b"Q3 plan",
        keep_for: None,
    };
    writer.replace("s1", change).await.unwrap();
    // Unlike the writer, it has no copy of the session's page.
    let store = Arc::new(Embedded::attach(data.path()).unwrap());
    let admin = Admin {
        metrics: PrometheusBuilder::new().build_recorder().handle(),
        store: store.clone(),
        draining: Default::default(),
    };
    let listener = bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = listener.local_addr().unwrap();
    tokio::spawn(admin.serve(listener));
    assert_eq!(client::get(port, "/healthz").await.status, 200);

    let path = data.path().join("sessions.redb");
    let file = File::options().write(true).open(&path).unwrap();
    for (bytes, page) in fs::read(&path).unwrap().chunks(4096).zip(0..) {
        if bytes.windows(7).any(|bytes| bytes == b"Q3 plan") {
            file.write_all_at(&[0; 4096], page * 4096).unwrap();
        }
    }
    store.load("s1").await.unwrap_err();

    let health = client::get(port, "/healthz").await;
    assert_eq!(health.status, 503);
    assert!(health.text().contains("nameguard load"), "{health:?}");
    assert_eq!(client::get(port, "/readyz").await.status, 200);
}
