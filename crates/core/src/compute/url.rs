//! URLs that name a device, a program, or both.

use std::path::PathBuf;
use std::str::FromStr;

use crate::{Error, Result};

/// The device part of a [`Url`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceName {
    /// The backend, or `auto`.
    pub scheme: String,
    /// A case-blind substring of the platform's name.
    pub platform: String,
    /// A case-blind substring of the device's name.
    pub device: String,
}

/// `scheme://platform:device/absolute/path`, where the names may be empty and the path left out;
/// or a bare path, which means that file on the default device. A Windows path keeps the slash
/// before it, as in `opencl://:/C:/k.cl`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    /// The device, unless the URL is a bare path.
    pub device: Option<DeviceName>,
    /// The program's file, if there is one.
    pub path: Option<PathBuf>,
}

impl FromStr for Url {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        let bad = |reason| Err(bad_url(url, reason));
        let Some((scheme, rest)) = url.split_once("://").filter(|_| !has_drive(url)) else {
            if url.is_empty() {
                return bad("it is empty");
            }
            return Ok(Self { device: None, path: Some(url.into()) });
        };
        if scheme.is_empty() {
            return bad("it has no scheme before `://`");
        }
        let (names, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (platform, device) = match names.split_once(':') {
            Some(both) => both,
            None if names.is_empty() => ("", ""),
            None => {
                return bad(
                    "the form is scheme://platform:device/absolute/path, and the `:` is missing",
                );
            }
        };
        Ok(Self {
            device: Some(DeviceName {
                scheme: scheme.to_lowercase(),
                platform: platform.to_owned(),
                device: device.to_owned(),
            }),
            path: (path.len() > 1)
                .then(|| if has_drive(&path[1..]) { &path[1..] } else { path }.into()),
        })
    }
}

/// Whether it starts as a Windows path does, with `C:/` or `C:\`.
fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

pub(crate) fn bad_url(url: &str, reason: impl Into<String>) -> Error {
    Error::Url { url: url.to_owned(), reason: reason.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(url: &str) -> (Option<[String; 3]>, Option<PathBuf>) {
        let url: Url = url.parse().unwrap();
        (url.device.map(|name| [name.scheme, name.platform, name.device]), url.path)
    }

    #[test]
    fn each_part_is_optional() {
        let named = |parts: [&str; 3]| Some(parts.map(String::from));
        assert_eq!(parts("cpu://"), (named(["cpu", "", ""]), None));
        assert_eq!(parts("OpenCL://NVIDIA:"), (named(["opencl", "NVIDIA", ""]), None));
        assert_eq!(
            parts("opencl://:/tmp/a b.cl"),
            (named(["opencl", "", ""]), Some("/tmp/a b.cl".into()))
        );
        assert_eq!(parts("cuda:///x:y.cl"), (named(["cuda", "", ""]), Some("/x:y.cl".into())));
        assert_eq!(
            parts("opencl://AMD:gfx90a:xnack/k.cl").0,
            named(["opencl", "AMD", "gfx90a:xnack"])
        );
        for path in ["C:/k.cl", "d:\\a b\\k.cl", "C://k.cl"] {
            let url = format!("opencl://:/{path}");
            assert_eq!(parts(&url), (named(["opencl", "", ""]), Some(path.into())));
            assert_eq!(parts(path), (None, Some(path.into())));
        }
        assert_eq!(parts("kernels/k.cl"), (None, Some("kernels/k.cl".into())));
    }

    #[test]
    fn every_short_url_is_refused_or_keeps_its_parts() {
        const PIECES: [&str; 6] = ["", "a", "é", ":", "/", "://"];
        for number in 0..6usize.pow(6) {
            let url: String = (0..6).map(|digit| PIECES[number / 6usize.pow(digit) % 6]).collect();
            let Ok(Url { device, path }) = url.parse() else { continue };
            assert!(url.ends_with(path.unwrap_or_default().to_str().unwrap()), "{url}");
            if let Some(DeviceName { scheme, platform, device }) = device {
                let colon = if platform.is_empty() && device.is_empty() { "" } else { ":" };
                assert!(url.starts_with(&format!("{scheme}://{platform}{colon}{device}")), "{url}");
            }
        }
    }

    #[test]
    fn malformed_urls_are_refused() {
        for url in ["", "://:", "opencl://kernel.cl"] {
            assert!(matches!(url.parse::<Url>(), Err(Error::Url { .. })), "{url}");
        }
    }
}
