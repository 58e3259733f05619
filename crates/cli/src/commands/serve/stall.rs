//! A body that gives up when its sender goes silent.

use std::error::Error;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use tokio::time::{Sleep, sleep};
use tower::BoxError;

/// The sender of a body sent nothing for this long.
#[derive(Debug, thiserror::Error)]
#[error("the body stopped arriving for {0:?}")]
pub struct Stalled(Duration);

impl Stalled {
    pub fn is_cause_of(error: &(dyn Error + 'static)) -> bool {
        std::iter::successors(Some(error), |error| (*error).source()).any(|it| it.is::<Self>())
    }
}

/// A body from the network, which may pause for at most `patience` at a time.
#[derive(Debug)]
pub struct Watched {
    body: Incoming,
    patience: Option<Duration>,
    waiting: Option<Pin<Box<Sleep>>>,
}

impl Watched {
    pub fn new(body: Incoming, patience: Option<Duration>) -> Self {
        Self { body, patience, waiting: None }
    }
}

impl Body for Watched {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        if let Poll::Ready(frame) = Pin::new(&mut self.body).poll_frame(cx) {
            self.waiting = None;
            return Poll::Ready(frame.map(|frame| Ok(frame?)));
        }
        let Some(patience) = self.patience else { return Poll::Pending };
        ready!(self.waiting.get_or_insert_with(|| Box::pin(sleep(patience))).as_mut().poll(cx));
        Poll::Ready(Some(Err(Stalled(patience).into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
