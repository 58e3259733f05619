//! Ending a doubt by reading the chain. Nothing here can start a charge.

use std::time::Duration;

use super::world::{Books, Down, Row, advance};

/// How long the chain may take to answer, and so how long other processes leave the sale alone.
pub(crate) const CHAIN_PATIENCE: Duration = Duration::from_secs(30);

/// Asks the chain about a sale that is due, unless another process has begun to.
pub(crate) async fn resolve_due<B: Books>(books: &B, mut row: Row<B::Papers>) -> Result<(), Down> {
    let now = books.now();
    let is_ours = advance(books, &mut row, None, |sale| {
        sale.put_off(now.plus(CHAIN_PATIENCE), now)
            .filter(|_| sale.due().is_some_and(|due| due <= now))
    });
    if is_ours.await? {
        let shown = books.ask_chain(&row.papers).await;
        advance(books, &mut row, None, |sale| sale.after_chain(&shown, books.now())).await?;
    }
    Ok(())
}
