//! Which proxy, if any, requests go through.

use hyper_util::client::proxy::matcher::Matcher;
use serde::{Deserialize, Serialize};

use super::{Endpoint, Header, SetupError};

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum ProxyChoice {
    /// `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`, in either case; never for this machine itself.
    #[default]
    FromEnvironment,
    Direct,
    Through(String),
}

pub(super) struct Proxy {
    pub at: Endpoint,
    pub login: Option<Header>,
}

impl ProxyChoice {
    pub(super) fn for_server(&self, server: &Endpoint) -> Result<Option<Proxy>, SetupError> {
        let matcher = match self {
            Self::Through(url) => Matcher::builder().all(url.clone()).build(),
            Self::FromEnvironment if !server.is_local() => Matcher::from_env(),
            _ => return Ok(None),
        };
        let unusable =
            || SetupError("the proxy must be a URL such as http://proxy:3128; --proxy none connects directly".into());
        let Some(found) = server.origin().parse().ok().and_then(|uri| matcher.intercept(&uri)) else {
            return if matches!(self, Self::Through(_)) { Err(unusable()) } else { Ok(None) };
        };
        let at = found.uri().to_string().parse::<Endpoint>().ok().filter(|at| !at.tls).ok_or_else(unusable)?;
        let login = found.basic_auth().and_then(|value| Header::new("proxy-authorization", value.to_str().ok()?).ok());
        Ok(Some(Proxy { at, login }))
    }
}
