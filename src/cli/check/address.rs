//! Where Agenta is served: an origin, and perhaps a path under it.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::proxy::{InvalidUpstream, Upstream};

#[derive(Clone)]
pub(super) struct Address {
    pub(super) origin: Upstream,
    /// What comes before `/api`, such as `/agenta`.
    prefix: String,
}

impl Address {
    /// The path of one of the API's routes, such as `/health`.
    pub(super) fn path(&self, route: &str) -> String {
        format!("{}/api{route}", self.prefix)
    }
}

impl From<Upstream> for Address {
    fn from(origin: Upstream) -> Self {
        let prefix = String::new();
        Self { origin, prefix }
    }
}

impl FromStr for Address {
    type Err = InvalidUpstream;

    fn from_str(text: &str) -> Result<Self, InvalidUpstream> {
        let path = match text.parse::<Upstream>() {
            Err(InvalidUpstream::Path(path)) => path,
            origin => return origin.map(Self::from),
        };
        let mut url = Url::parse(text.trim()).map_err(InvalidUpstream::Malformed)?;
        url.set_path("");
        let path = path.trim_end_matches('/');
        Ok(Self {
            origin: url.as_str().parse()?,
            prefix: path.strip_suffix("/api").unwrap_or(path).to_owned(),
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}{}", self.origin, self.prefix)
    }
}
