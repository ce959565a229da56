//! Taking over a server's requests.

use std::sync::{
    Arc, Condvar, Mutex,
    atomic::{AtomicUsize, Ordering},
};

use super::{Kind, Reply, Request, Server};

/// Gives the reply that the server would give without this hook.
pub type Next<'a> = &'a dyn Fn(&Request) -> Reply;

pub(super) type Hook = Arc<dyn Fn(&Request, Next) -> Reply + Send + Sync>;

impl Server {
    /// Takes over every request. A later hook comes before an earlier one, and a hook may block.
    pub fn intercept(&self, hook: impl Fn(&Request, Next) -> Reply + Send + Sync + 'static) {
        self.shared.hooks.lock().unwrap().push(Arc::new(hook));
    }

    pub fn on(&self, kind: Kind) -> Fault<'_> {
        self.on_any(&[kind])
    }

    pub fn on_any(&self, kinds: &[Kind]) -> Fault<'_> {
        Fault { server: self, kinds: kinds.to_vec(), about: String::new(), skip: 0, times: usize::MAX }
    }

    /// Removes every hook.
    pub fn recover(&self) {
        self.shared.hooks.lock().unwrap().clear();
    }
}

/// A choice of requests, which is every one of its kinds until narrowed.
#[must_use]
pub struct Fault<'a> {
    server: &'a Server,
    kinds: Vec<Kind>,
    about: String,
    skip: usize,
    times: usize,
}

impl Fault<'_> {
    pub fn about(self, text: &str) -> Self {
        Self { about: text.to_owned(), ..self }
    }

    pub fn after(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub fn times(self, times: usize) -> Self {
        Self { times, ..self }
    }

    /// Gives this reply instead of doing the work.
    pub fn reply(self, reply: Reply) {
        self.handle(move |_, _| reply.clone());
    }

    /// Does the work, and changes the reply.
    pub fn alter(self, change: impl Fn(Reply) -> Reply + Send + Sync + 'static) {
        self.handle(move |request, next| change(next(request)));
    }

    /// Keeps the requests waiting until the gate is opened.
    pub fn hold(self) -> Gate {
        let gate = Gate::default();
        let state = Arc::clone(&gate.0);
        self.handle(move |request, next| {
            state.arrived.fetch_add(1, Ordering::SeqCst);
            drop(state.opened.wait_while(state.open.lock().unwrap(), |open| !*open));
            next(request)
        });
        gate
    }

    pub fn handle(self, hook: impl Fn(&Request, Next) -> Reply + Send + Sync + 'static) {
        let Self { server, kinds, about, skip, times } = self;
        let (seen, turns) = (AtomicUsize::new(0), skip..skip.saturating_add(times));
        server.intercept(move |request, next| {
            let chosen = kinds.contains(&request.kind)
                && request.is_about(&about)
                && turns.contains(&seen.fetch_add(1, Ordering::SeqCst));
            if chosen { hook(request, next) } else { next(request) }
        });
    }
}

/// Opens when dropped, too.
#[derive(Default)]
pub struct Gate(Arc<GateState>);

#[derive(Default)]
struct GateState {
    arrived: AtomicUsize,
    open: Mutex<bool>,
    opened: Condvar,
}

impl Gate {
    pub fn arrived(&self) -> usize {
        self.0.arrived.load(Ordering::SeqCst)
    }

    pub fn open(self) {}
}

impl Drop for Gate {
    fn drop(&mut self) {
        *self.0.open.lock().unwrap() = true;
        self.0.opened.notify_all();
    }
}
