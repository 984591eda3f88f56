//! The events that the guard logs on a test's thread.

use std::fmt::Debug;
use std::sync::{Arc, LazyLock, Mutex};

use serde_json::{Value, json};
use tracing::field::Field;
use tracing::subscriber::{DefaultGuard, NoSubscriber};
use tracing::{Dispatch, Event, Subscriber};
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Layer, registry};

pub(super) struct Log {
    events: Events,
    _capture: DefaultGuard,
}

impl Log {
    pub(super) fn capture() -> Self {
        // With only one subscriber alive, `tracing` lets a thread that has none switch events off.
        static SECOND: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(NoSubscriber::new()));
        LazyLock::force(&SECOND);
        let events = Events::default();
        Self {
            _capture: tracing::subscriber::set_default(registry().with(events.clone())),
            events,
        }
    }

    /// The fields of each event with this message, and the name of its outermost `span`.
    pub(super) fn events(&self, message: &str) -> Vec<Value> {
        let mut events = self.events.0.lock().unwrap().clone();
        events.retain(|event| event["message"] == message);
        events
    }
}

#[derive(Clone, Default)]
struct Events(Arc<Mutex<Vec<Value>>>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Events {
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let outermost = context.event_scope(event).and_then(Iterator::last);
        let mut fields = json!({"span": outermost.map(|span| span.name())});
        event.record(&mut |field: &Field, value: &dyn Debug| {
            fields[field.name()] = json!(format!("{value:?}").trim_matches('"'));
        });
        self.0.lock().unwrap().push(fields);
    }
}
