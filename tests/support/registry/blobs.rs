//! The protocol for blobs: downloads with ranges, mounts, and uploads whole or in chunks.

use super::State;
use crate::support::{Kind, Reply, Request, image::digest_like};

pub(super) struct Upload {
    repository: String,
    bytes: Vec<u8>,
    /// Changes with each chunk, so a client must use the newest `Location` and keep its query.
    turn: usize,
}

fn created(repository: &str, digest: &str) -> Reply {
    Reply::new(201)
        .header("location", format!("/v2/{repository}/blobs/{digest}"))
        .header("docker-content-digest", digest)
}

fn range(text: &str) -> Option<(usize, Option<usize>)> {
    let (first, last) = text.split_once('-')?;
    Some((first.parse().ok()?, last.parse().ok()))
}

impl State {
    pub(super) fn get_blob(&mut self, request: &Request) -> Reply {
        let Some(blob) = self.repository(&request.repository).blobs.get(&request.reference) else {
            return Reply::error(404, "BLOB_UNKNOWN", "blob unknown to the repository");
        };
        let reply = Reply::new(200)
            .header("content-type", "application/octet-stream")
            .header("accept-ranges", "bytes")
            .header("docker-content-digest", &request.reference);
        match request.header("range").and_then(|text| range(text.strip_prefix("bytes=")?)) {
            None => reply.body(blob.clone()),
            Some((first, _)) if first >= blob.len() => Reply::new(416),
            Some((first, last)) => {
                let last = last.unwrap_or(usize::MAX).min(blob.len() - 1);
                let range = format!("bytes {first}-{last}/{}", blob.len());
                reply.status(206).header("content-range", range).body(blob.slice(first..=last))
            }
        }
    }

    pub(super) fn mount(&mut self, request: &Request) -> Reply {
        let (Some(digest), Some(from)) = (request.parameter("mount"), request.parameter("from")) else {
            return Reply::error(400, "UNSUPPORTED", "a mount needs `from`");
        };
        let allowed = !self.options.declines_mounts && self.allows(request, from, "pull");
        let Some(blob) = self.repository(from).blobs.get(digest).filter(|_| allowed).cloned() else {
            return self.start_upload(request);
        };
        self.repository(&request.repository).blobs.insert(digest.to_owned(), blob);
        created(&request.repository, digest)
    }

    /// Like Distribution, it ignores a body that comes with the first request.
    pub(super) fn start_upload(&mut self, request: &Request) -> Reply {
        self.uploads.push(Some(Upload {
            repository: request.repository.clone(),
            bytes: Vec::new(),
            turn: 0,
        }));
        self.progress(202, self.uploads.len() - 1)
    }

    fn progress(&self, status: u16, id: usize) -> Reply {
        let Upload { repository, bytes, turn } = self.uploads[id].as_ref().unwrap();
        Reply::new(status)
            .header("location", format!("/v2/{repository}/blobs/uploads/{id}?_state=upload-signature-{turn}"))
            .header("range", format!("0-{}", bytes.len().saturating_sub(1)))
    }

    pub(super) fn continue_upload(&mut self, request: &Request) -> Reply {
        let id = request.reference.parse().unwrap_or(usize::MAX);
        let upload = self.uploads.get_mut(id).and_then(Option::as_mut);
        let Some(upload) = upload.filter(|upload| upload.repository == request.repository) else {
            return Reply::error(404, "BLOB_UPLOAD_UNKNOWN", "upload unknown");
        };
        match request.kind {
            Kind::UploadStatus => return self.progress(204, id),
            Kind::UploadCancel => {
                self.uploads[id] = None;
                return Reply::new(204);
            }
            _ => {}
        }
        let is_current = request.parameter("_state") == Some(&format!("upload-signature-{}", upload.turn));
        let Some(body) = request.body().filter(|_| is_current) else {
            return Reply::error(400, "BLOB_UPLOAD_INVALID", "a stale location, or a broken body");
        };
        let next = (upload.bytes.len(), (upload.bytes.len() + body.len()).checked_sub(1));
        if request.header("content-range").is_some_and(|text| range(text) != Some(next)) {
            return self.progress(416, id);
        }
        upload.bytes.extend_from_slice(body);
        upload.turn += 1;
        if request.kind == Kind::UploadChunk {
            self.progress(202, id)
        } else {
            self.finish_upload(request, id)
        }
    }

    fn finish_upload(&mut self, request: &Request, id: usize) -> Reply {
        let Upload { repository, bytes, .. } = self.uploads[id].take().unwrap();
        if request.header("content-length").is_none() && request.received() > 0 {
            return Reply::error(411, "SIZE_INVALID", "length required");
        }
        let digest = request.parameter("digest").unwrap_or_default();
        if !self.options.trusts_digests && digest != digest_like(digest, &bytes) {
            return Reply::error(400, "DIGEST_INVALID", "the digest does not match the content");
        }
        self.repository(&repository).blobs.insert(digest.to_owned(), bytes.into());
        created(&repository, digest)
    }
}
