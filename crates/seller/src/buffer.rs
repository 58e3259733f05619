//! Reading a body into memory within limits, in such a way that it can still be passed on whole.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http_body::{Body as _, Frame, SizeHint};
use http_body_util::BodyExt as _;
use sha2::{Digest as _, Sha256};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use x402_receipt::Digest;

/// A body, of which the start or the whole has been read.
pub(crate) struct Buffered {
    read: Bytes,
    last_frame: Option<Result<Frame<Bytes>, axum::Error>>,
    rest: Body,
    shortfall: Option<Shortfall>,
}

/// Why only the start of a body was read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Shortfall {
    #[error("the body is over the cap")]
    TooLarge,
    #[error("the body is still arriving")]
    TooSlow,
    #[error("too many bodies are being buffered")]
    NoRoom,
    #[error("the body broke off")]
    Broken,
}

/// Bytes that give their room back when the last reference to them goes.
#[derive(Default)]
struct Counted(Vec<u8>, Option<OwnedSemaphorePermit>);

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Buffered {
    /// Reads until the end, `most_bytes`, `patience`, or the end of the shared `room`.
    pub async fn read(
        mut body: Body,
        most_bytes: usize,
        patience: Duration,
        room: Option<&Arc<Semaphore>>,
    ) -> Self {
        // A small body is never refused for lack of room, which others' large ones have taken.
        const UNCOUNTED_BYTES: usize = 16 << 10;
        let (mut read, mut last_frame) = (Counted::default(), None);
        let reading = async {
            if body.size_hint().lower() > most_bytes as u64 {
                return Some(Shortfall::TooLarge);
            }
            while let Some(frame) = body.frame().await {
                let data = match frame.map(Frame::into_data) {
                    Ok(Ok(data)) => data,
                    Ok(Err(trailers)) => {
                        last_frame = Some(Ok(trailers));
                        break;
                    }
                    Err(error) => {
                        last_frame = Some(Err(error));
                        return Some(Shortfall::Broken);
                    }
                };
                if read.0.len() + data.len() > most_bytes {
                    last_frame = Some(Ok(Frame::data(data)));
                    return Some(Shortfall::TooLarge);
                }
                read.0.extend_from_slice(&data);
                if let Some(room) = room.filter(|_| read.0.len() > UNCOUNTED_BYTES) {
                    let Ok(permit) = Arc::clone(room)
                        .try_acquire_many_owned(data.len().try_into().unwrap_or(u32::MAX))
                    else {
                        return Some(Shortfall::NoRoom);
                    };
                    match &mut read.1 {
                        Some(held) => held.merge(permit),
                        None => read.1 = Some(permit),
                    }
                }
            }
            None
        };
        let shortfall =
            tokio::time::timeout(patience, reading).await.unwrap_or(Some(Shortfall::TooSlow));
        let rest = if shortfall.is_some() { body } else { Body::empty() };
        Self { read: Bytes::from_owner(read), last_frame, rest, shortfall }
    }

    /// A body that is to be passed on as it comes.
    pub fn unread(body: Body) -> Self {
        Self {
            read: Bytes::new(),
            last_frame: None,
            rest: body,
            shortfall: Some(Shortfall::TooSlow),
        }
    }

    /// All of its bytes, if they were read.
    pub fn whole(&self) -> Result<&Bytes, Shortfall> {
        self.shortfall.map_or(Ok(&self.read), Err)
    }

    /// The body as it would have been, trailers and errors included.
    pub fn into_body(self) -> Body {
        if self.shortfall.is_none() && self.last_frame.is_none() {
            return self.read.into();
        }
        Body::new(Resumed { buffered: self, hashing: None })
    }

    /// The same, and its hash once its last byte has been taken.
    pub fn into_hashed_body(self) -> (Body, oneshot::Receiver<Digest>) {
        let (sender, hash) = oneshot::channel();
        (Body::new(Resumed { buffered: self, hashing: Some((Sha256::new(), sender)) }), hash)
    }
}

struct Resumed {
    buffered: Buffered,
    hashing: Option<(Sha256, oneshot::Sender<Digest>)>,
}

impl http_body::Body for Resumed {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Buffered { read, last_frame, rest, .. } = &mut self.buffered;
        let frame = if read.is_empty() {
            match last_frame.take() {
                Some(frame) => Some(frame),
                None => ready!(Pin::new(rest).poll_frame(context)),
            }
        } else {
            Some(Ok(Frame::data(std::mem::take(read))))
        };
        match (&frame, &mut self.hashing) {
            (Some(Ok(frame)), Some((hasher, _))) => {
                frame.data_ref().into_iter().for_each(|data| hasher.update(data))
            }
            (Some(Err(_)), hashing) => *hashing = None,
            _ => {}
        }
        // A server stops polling once it has the length that was promised.
        let has_ended =
            frame.as_ref().is_none_or(|frame| frame.as_ref().is_ok_and(Frame::is_trailers))
                || self.is_end_stream();
        if let Some((hasher, sender)) = self.hashing.take_if(|_| has_ended) {
            let _ = sender.send(Digest(hasher.finalize().into()));
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.buffered.read.is_empty()
            && self.buffered.last_frame.is_none()
            && self.buffered.rest.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let Buffered { read, last_frame, rest, .. } = &self.buffered;
        match last_frame.as_ref().map(|frame| frame.as_ref().ok().and_then(Frame::data_ref)) {
            // Trailers need chunks, and a body that broke must not look complete.
            Some(None) => SizeHint::default(),
            data => {
                let held = read.len() + data.flatten().map_or(0, Bytes::len);
                rest.size_hint()
                    .exact()
                    .map_or_else(SizeHint::default, |rest| SizeHint::with_exact(rest + held as u64))
            }
        }
    }
}
