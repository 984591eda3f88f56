//! Each kind of deployment keeps the contract.

use nameguard::store::Embedded;
use testkit::redis::{Cluster, Redis, Sentinel};

use crate::support::*;

#[tokio::test]
async fn the_embedded_store_keeps_the_contract() {
    let directory = tempfile::tempdir().unwrap();
    keeps_the_contract(&Embedded::open(directory.path()).unwrap()).await;
}

#[tokio::test]
async fn the_embedded_store_keeps_the_contract_beside_a_gateway() {
    let directory = tempfile::tempdir().unwrap();
    let _gateway = Embedded::open(directory.path()).unwrap();
    keeps_the_contract(&Embedded::attach(directory.path()).unwrap()).await;
}

#[tokio::test]
async fn redis_keeps_the_contract() {
    let server = Redis::start().await;
    keeps_the_contract(&connect(&server.url())).await;
}

#[tokio::test]
async fn redis_keeps_the_contract_over_tls_with_the_least_rights() {
    let server = Redis::start_secured().await;
    keeps_the_contract(&connect(&server.url().replace('?', "/3?"))).await;
}

#[tokio::test]
async fn sentinel_keeps_the_contract_over_tls_with_the_least_rights() {
    let deployment = Sentinel::start_secured().await;
    keeps_the_contract(&connect(&deployment.url())).await;
}

#[tokio::test]
async fn cluster_keeps_the_contract_over_tls_with_the_least_rights() {
    let deployment = Cluster::start_secured().await;
    keeps_the_contract(&connect(&deployment.url())).await;
}
