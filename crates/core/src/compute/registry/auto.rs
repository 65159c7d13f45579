//! The scheme `auto`: the first device that can do the work.

use super::{AUTO, AutoPick, Registry, position};
use crate::compute::device::WeakDevice;
use crate::{Choice, Device, DeviceInfo, DeviceName, Error, Language, Result};

impl Registry {
    /// Gives what `attempt` makes of the named device. It also says whether the device is fit.
    ///
    /// For `auto`, each device that takes `language` is tried in turn. If none is fit, the first
    /// result stands, or else the most telling error.
    pub(super) fn first_able<T>(
        &self,
        name: &DeviceName,
        language: Option<Language>,
        attempt: impl Fn(Device) -> Result<(T, bool)>,
    ) -> Result<T> {
        let choice = Choice::Named { platform: &name.platform, device: &name.device };
        if name.scheme != AUTO {
            return Ok(attempt(self.choose(&name.scheme, choice)?)?.0);
        }
        let takes = |info: &DeviceInfo| language.is_none_or(|language| info.takes(language));
        let candidates = |complete: bool| {
            self.in_auto_order(choice, move |info| takes(info) && (info.is_complete() || !complete))
        };
        // A program goes where `best` has gone, if it can, so that the two can share buffers.
        let best = candidates(true).take(1).filter(|best| match (language, best) {
            (Some(_), Ok(best)) => self.is_open(best),
            _ => false,
        });
        let is_any_open = self.opened.lock().values().any(|device| device.upgrade().is_some());
        let first = is_any_open.then_some(best).into_iter().flatten();
        let complete = language.is_none().then(|| candidates(true)).into_iter().flatten();

        let (mut tried, mut unfit, mut failure) = (Vec::new(), None, None::<Error>);
        for info in first.chain(complete).chain(candidates(false)) {
            let info = match info {
                Err(error) if tried.is_empty() => return Err(error),
                Ok(info) if !tried.contains(&position(&info)) => info,
                _ => continue,
            };
            tried.push(position(&info));
            match self.open_listed(&info).and_then(&attempt) {
                Ok((made, true)) => return Ok(made),
                Ok((made, false)) => _ = unfit.get_or_insert(made),
                Err(error) if matches!(error.unplaced(), Error::Limit { .. }) => return Err(error),
                Err(error) => {
                    tracing::info!("auto passes over {info}: {error}");
                    // A compiler's log says more than another device's refusal.
                    let is_log = |error: &Error| matches!(error, Error::Build { .. });
                    failure = failure.filter(|old| is_log(old) || !is_log(&error)).or(Some(error));
                }
            }
        }
        unfit.ok_or_else(|| {
            let wanted = format!("`auto://{}:{}`", name.platform, name.device);
            let runs = language.map(|language| format!(" and runs {language}"));
            failure.unwrap_or_else(|| self.no_device(wanted + &runs.unwrap_or_default()))
        })
    }

    /// The devices that are `wanted`. A backend is started only when it is reached.
    fn in_auto_order(
        &self,
        choice: Choice,
        wanted: impl Fn(&DeviceInfo) -> bool,
    ) -> impl Iterator<Item = Result<DeviceInfo>> {
        self.auto_order.iter().flat_map(move |&(scheme, pick)| {
            let mut devices = self.devices(scheme).unwrap_or_default();
            devices.retain(|info| pick == AutoPick::Any || info.is_gpu());
            let mut order = Vec::new();
            // `CL_GPUOFFSET` names one GPU, which no other of its backend may replace.
            if self.gpu_offset > 0
                && devices.iter().any(&wanted)
                && choice.pick(&devices, 0).is_some()
            {
                order.push(self.pick(&devices, choice));
                devices.clear();
            }
            while let Some(next) = choice.pick(&devices, 0).cloned() {
                devices.retain(|other| *other != next);
                order.push(Ok(next));
            }
            order.retain(|info| info.as_ref().map_or(true, &wanted));
            order
        })
    }

    fn is_open(&self, info: &DeviceInfo) -> bool {
        self.opened.lock().get(&position(info)).and_then(WeakDevice::upgrade).is_some()
    }
}
