//! Which device `auto` takes, and what a device that was named says of work that it cannot do.
//!
//! The device under test plays two parts: a GPU that lacks things, and behind it one that lacks none.

use std::sync::Arc;

use atomlane_core::backend::{ComputeBackend, Driver};
use atomlane_core::table_backend::Builtins;
use atomlane_core::{
    AutoPick, DeviceInfo, DeviceKind, Error, Grid, Image, Registry, Result, Source,
};
use atomlane_expr::eval;

use crate::suite::OPENCL_C;
use crate::tap::Tap;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    |info| OPENCL_C(info) && info.f64 && info.max_group_size >= 64 =>
        auto_passes_over_a_gpu_without_f64, auto_passes_over_a_gpu_with_small_groups;
    |info| info.images && info.f64 => auto_passes_over_a_gpu_without_images;
};

struct Disguised {
    registry: Registry,
    real: DeviceInfo,
    shown: DeviceInfo,
}

impl Driver for Disguised {
    fn scheme(&self) -> &'static str {
        self.shown.scheme
    }

    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        Ok(vec![self.shown.clone()])
    }

    fn open(&self, _: &DeviceInfo) -> Result<Box<dyn ComputeBackend>> {
        let inner = self.registry.driver(self.real.scheme)?.open(&self.real)?;
        Ok(Box::new(Tap { inner, hook: Arc::new(Box::new(|_| Ok(()))), info: self.shown.clone() }))
    }
}

/// `lesser://`, which `weaken` describes, and then `whole://`.
fn two_gpus(t: &Fixture, weaken: fn(&mut DeviceInfo)) -> Registry {
    let (mut registry, real) = (Registry::default(), t.device.info());
    let whole = DeviceInfo { scheme: "whole", kind: DeviceKind::Gpu, ..real.clone() };
    let mut lesser = DeviceInfo { scheme: "lesser", ..whole.clone() };
    weaken(&mut lesser);
    for shown in [lesser, whole] {
        registry.add_to_auto(shown.scheme, AutoPick::Gpus);
        let driver = Disguised { registry: t.registry.clone(), real: real.clone(), shown };
        registry.register(driver, || Builtins {
            columns: |_, _| Err(Error::Unsupported("no columns".to_owned())),
            table: |_, _| Err(Error::Unsupported("no tables".to_owned())),
        });
    }
    registry
}

fn scheme_for(registry: &Registry, text: &str) -> Result<&'static str> {
    Ok(registry.build(&Source::text("auto.cl", text))?.device().info().scheme)
}

const PLAIN: &str = "kernel void k(global float *x) { *x = 1; }";

fn auto_passes_over_a_gpu_without_f64(t: &Fixture) -> Result<()> {
    let registry = two_gpus(t, |info| info.f64 = false);
    assert_eq!(scheme_for(&registry, PLAIN)?, "lesser");
    let best = registry.best()?;
    assert_eq!(best.info().scheme, "whole");
    assert_eq!(scheme_for(&registry, PLAIN)?, "whole", "a program joins the default device");

    // The CPU's own arithmetic does not ask what its device claims.
    if !t.device.is_host() {
        let x = registry.open("lesser://")?.upload(&[1.0_f64])?;
        assert_error(
            eval(atomlane_expr::sum(&x)),
            &["lesser://", "no f64", "use the device `whole://"],
        );
    }
    Ok(())
}

fn auto_passes_over_a_gpu_with_small_groups(t: &Fixture) -> Result<()> {
    let registry =
        two_gpus(t, |info| (info.max_group_size, info.max_group_dimensions) = (16, [16; 3]));
    let wide = format!("__attribute__((reqd_work_group_size(32, 1, 1))) {PLAIN}");
    assert_eq!([scheme_for(&registry, PLAIN)?, scheme_for(&registry, &wide)?], ["lesser", "whole"]);
    assert_eq!(registry.best()?.info().scheme, "whole");

    let kernel = registry.open("lesser://")?.build(&Source::text("auto.cl", PLAIN))?.kernel("k")?;
    let launched = unsafe { kernel.launch(Grid::new(64).group(64), (&mut [0_f32],)) };
    assert_error(launched, &["64", "use the device `whole://"]);
    Ok(())
}

fn auto_passes_over_a_gpu_without_images(t: &Fixture) -> Result<()> {
    let registry = two_gpus(t, |info| info.images = false);
    let text = "kernel void k(image2d_t in, global int *x) { *x = get_image_width(in); }";
    assert_eq!(scheme_for(&registry, text)?, "whole");
    let image = Image::upload(&registry.open("lesser://")?, 1, &[0_f32]);
    assert_error(image, &["lesser://", "no images", "use the device `whole://"]);
    Ok(())
}
