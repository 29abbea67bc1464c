//! Lets one task take a value from the task that holds it, if it knows the value's secret token.

use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{mpsc, oneshot};

/// Where the holder should send the value.
pub(super) type Claim<T> = oneshot::Sender<T>;

/// The holders in this process, by their tokens.
pub(super) struct Registry<T>(Mutex<HashMap<String, mpsc::Sender<Claim<T>>>>);

/// A holder's entry in the registry, through which claims reach it.
pub(super) struct Claims<T> {
    token: String,
    queue: mpsc::Receiver<Claim<T>>,
    registry: Arc<Registry<T>>,
}

impl<T> Registry<T> {
    pub fn new() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }

    pub fn register(self: &Arc<Self>, token: &str) -> Claims<T> {
        let (sender, queue) = mpsc::channel(1);
        self.lock().insert(token.into(), sender);
        Claims { token: token.into(), queue, registry: self.clone() }
    }

    /// Returns `None` if nobody has the token, or if its holder drops the claim.
    pub async fn claim(&self, token: &str) -> Option<T> {
        let (holder, (claim, answer)) = (self.lock().get(token).cloned()?, oneshot::channel());
        holder.send(claim).await.ok()?;
        answer.await.ok()
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<String, mpsc::Sender<Claim<T>>>> {
        self.0.lock().expect("no holder panics")
    }
}

impl<T> Drop for Claims<T> {
    fn drop(&mut self) {
        // A suspended session may have been restored under the same token already.
        self.queue.close();
        let mut registry = self.registry.lock();
        if registry.get(&self.token).is_some_and(mpsc::Sender::is_closed) {
            registry.remove(&self.token);
        }
    }
}

/// Waits for the next claim. It never returns for a value that cannot be claimed.
pub(super) async fn next_claim<T>(claims: &mut Option<Claims<T>>) -> Claim<T> {
    if let Some(claims) = claims
        && let Some(claim) = claims.queue.recv().await
    {
        return claim;
    }
    pending().await
}
