//! Letting a page on another origin read the gateway's own answers.

use http::header::{ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_ORIGIN, ORIGIN, VARY};
use http::{HeaderMap, HeaderName, HeaderValue, Response};

/// Marks an answer that says nothing about any session.
#[derive(Clone)]
pub(super) struct HoldsNoData;

/// The origin of the page that sent a request, if one did.
pub(crate) struct Origin(Option<HeaderValue>);

/// The API's own CORS headers for a request. Only these can open a session's name to a page.
#[derive(Default)]
pub(crate) struct ApisCors(Vec<(HeaderName, HeaderValue)>);

impl Origin {
    pub(crate) fn of(request: &HeaderMap) -> Self {
        Self(request.get(ORIGIN).cloned())
    }

    /// The gateway does not know which origins the API allows, so any may read its errors.
    pub(crate) fn allow_if_harmless<B>(self, answer: &mut Response<B>) {
        let is_harmless = |_: &_| answer.extensions().get::<HoldsNoData>().is_some();
        if let Some(origin) = self.0.filter(is_harmless) {
            let headers = [
                (ACCESS_CONTROL_ALLOW_ORIGIN, origin),
                (
                    ACCESS_CONTROL_ALLOW_CREDENTIALS,
                    HeaderValue::from_static("true"),
                ),
                (VARY, HeaderValue::from_static("Origin")),
            ];
            answer.headers_mut().extend(headers);
        }
    }
}

impl ApisCors {
    pub(crate) fn of(answer: &HeaderMap) -> Self {
        if !answer.contains_key(ACCESS_CONTROL_ALLOW_ORIGIN) {
            return Self::default();
        }
        let is_cors = |it: &HeaderName| it.as_str().starts_with("access-control-") || it == VARY;
        let cors = answer.iter().filter(|(name, _)| is_cors(name));
        Self(Vec::from_iter(
            cors.map(|(name, value)| (name.clone(), value.clone())),
        ))
    }

    pub(crate) fn add_to<B>(&self, answer: &mut Response<B>) {
        answer.headers_mut().extend(self.0.iter().cloned());
    }
}
