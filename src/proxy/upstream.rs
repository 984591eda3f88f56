//! Where the proxy sends its requests.

use std::fmt;
use std::str::FromStr;

use http::HeaderValue;
use http::uri::Authority;
use rustls::pki_types::ServerName;
use url::{Host, Position, Url};

/// The origin of the API: `http://host[:port]` or `https://host[:port]`.
///
/// Each request keeps its own path, so the origin has none. A trailing `/` or `/api`, as in the
/// URLs of Agenta's own settings, is accepted and ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream {
    authority: Authority,
    host: String,
    port: u16,
    /// The name that the certificate must bear, for HTTPS.
    tls_name: Option<ServerName<'static>>,
}

/// Why a text is not an [`Upstream`]. It never repeats a password.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidUpstream {
    #[error("the URL has no scheme; start it with http:// or https://")]
    NoScheme,
    #[error("the scheme {0:?} is not supported; use http:// or https://")]
    Scheme(String),
    #[error("the URL has a user name or password; remove it, as callers bring their own")]
    Credentials,
    #[error("the URL has the path {0:?}; remove it, as each request keeps its own path")]
    Path(String),
    #[error("the URL has a query or a fragment; remove it")]
    Query,
    #[error("the URL's host is not a valid name or address")]
    Host,
    #[error("the URL is malformed: {0}")]
    Malformed(url::ParseError),
}

impl Upstream {
    /// The host, with the port unless it is the scheme's default.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    pub(super) fn host_header(&self) -> HeaderValue {
        HeaderValue::from_str(self.authority.as_str()).expect("an authority is visible ASCII")
    }

    pub(super) fn address(&self) -> (&str, u16) {
        (&self.host, self.port)
    }

    pub(super) fn tls_name(&self) -> Option<&ServerName<'static>> {
        self.tls_name.as_ref()
    }
}

impl FromStr for Upstream {
    type Err = InvalidUpstream;

    fn from_str(text: &str) -> Result<Self, InvalidUpstream> {
        // `api:8000` is a valid URL, with the scheme `api`.
        if !text.contains("://") {
            return Err(InvalidUpstream::NoScheme);
        }
        let url = Url::parse(text.trim()).map_err(InvalidUpstream::Malformed)?;
        let (is_tls, default_port) = match url.scheme() {
            "http" => (false, 80),
            "https" => (true, 443),
            other => return Err(InvalidUpstream::Scheme(other.to_owned())),
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(InvalidUpstream::Credentials);
        }
        if !matches!(url.path().trim_end_matches('/'), "" | "/api") {
            return Err(InvalidUpstream::Path(url.path().to_owned()));
        }
        if url.query().is_some() || url.fragment().is_some() {
            return Err(InvalidUpstream::Query);
        }

        let host = match url.host().ok_or(InvalidUpstream::Host)? {
            // Without the brackets, which belong to URLs alone.
            Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        };
        let tls_name = is_tls.then(|| ServerName::try_from(host.clone()));
        Ok(Self {
            authority: url[Position::BeforeHost..Position::AfterPort]
                .parse()
                .map_err(|_| InvalidUpstream::Host)?,
            tls_name: tls_name.transpose().map_err(|_| InvalidUpstream::Host)?,
            port: url.port().unwrap_or(default_port),
            host,
        })
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls_name.is_some() {
            "https"
        } else {
            "http"
        };
        write!(f, "{scheme}://{}", self.authority)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_people_type_it() {
        for (typed, shown, address) in [
            ("http://api:8000", "http://api:8000", ("api", 8000)),
            ("http://api:8000/", "http://api:8000", ("api", 8000)),
            ("http://api:8000/api", "http://api:8000", ("api", 8000)),
            (
                " HTTP://API:8000/api/\r\n",
                "http://api:8000",
                ("api", 8000),
            ),
            ("http://my_api", "http://my_api", ("my_api", 80)),
            (
                "https://a.example:443",
                "https://a.example",
                ("a.example", 443),
            ),
            ("https://[::1]:8443", "https://[::1]:8443", ("::1", 8443)),
        ] {
            let upstream: Upstream = typed.parse().unwrap();
            assert_eq!(upstream.to_string(), shown);
            assert_eq!(upstream.address(), address);
        }
    }

    #[test]
    fn a_bad_url_is_refused_with_its_cause() {
        for (typed, cause) in [
            ("", "no scheme"),
            ("api:8000", "no scheme"),
            ("127.0.0.1:8000", "no scheme"),
            ("redis://api", "scheme \"redis\""),
            ("http://api/v1", "path \"/v1\""),
            ("http://api/api?x=1", "query"),
            ("http://me:hunter2@api", "password"),
            ("http://api:80000", "port"),
            ("http://", "host"),
        ] {
            let message = typed.parse::<Upstream>().unwrap_err().to_string();
            assert!(message.contains(cause), "{typed}: {message}");
            assert!(!message.contains("hunter2"));
        }
    }
}
