//! The `record` verb: starts a recording, waits, and writes what the zone hands over.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tonic::transport::Channel;
use zoneweave_backup::StagedFile;
use zoneweave_console::Credential;
use zoneweave_proto::admin_client::AdminClient;
use zoneweave_proto::{Cell, StartRecordingRequest, StopRecordingRequest};

use super::views::{self, View};
use crate::signals;

/// Just under the ten minutes after which a zone discards a recording.
const MAX_LENGTH: Duration = Duration::from_secs(590);

pub async fn run(
    mut console: AdminClient<Channel>,
    credential: &Credential,
    cell: Cell,
    path: &Path,
    length: Duration,
) -> Result<View> {
    ensure!(length <= MAX_LENGTH, "a recording lasts {} seconds at most", MAX_LENGTH.as_secs());
    let (zone, cannot) = (Some(cell), || format!("cannot write {}", path.display()));
    let (file, stop) = (StagedFile::create(path).with_context(cannot)?, signals::stop_wanted()?);
    console.start_recording(credential.request(StartRecordingRequest { zone })).await?;
    _ = tokio::time::timeout(length, stop).await;
    let answer = console.stop_recording(credential.request(StopRecordingRequest { zone })).await?;
    let recording = answer.into_inner().recording;
    let mut out = file.writer();
    out.write_all(&recording).and_then(|()| out.flush()).with_context(cannot)?;
    drop(out);
    file.keep().with_context(cannot)?;
    let (name, bytes) = (views::name(cell), recording.len());
    let text = format!("Recorded zone {name} to {}, in {bytes} bytes.", path.display());
    Ok(View { text, json: json!({"bytes": bytes}) })
}
