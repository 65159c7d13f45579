//! The error of each built-in function on wgpu, where most are the project's own, against OpenCL's
//! bound for it. The reference is the host's C library in `double`, whose own error is charged to wgpu.

use std::process::ExitCode;

use atomlane::{Device, Grid, Result, Source};
use atomlane_conformance::{Case, Fixture, Suite, cases};

const CASES: &[Case] = cases! {
    |_| true => floats_are_within_bounds;
    |info| info.f64 => doubles_are_within_bounds;
};

/// The bounds in units of the last place, from the specification's table, and the calls that have them.
const BOUNDS: &[(f64, &[&str])] = &[
    (
        0.0,
        &[
            "fmod(x, y)",
            "remainder(x, y)",
            "round(x)",
            "rint(x)",
            "logb(x)",
            "fmin(x, y)",
            "floor(x)",
            "ceil(x)",
            "trunc(x)",
            "modf(x, &y)",
            "signbit(trunc(x)) + 2 * signbit(rint(x))",
            "convert_long_rte(clamp(x, (T)-0x1p62f, (T)0x1p62f))",
            "(long)clamp(x, (T)-0x1p62f, (T)0x1p62f)",
        ],
    ),
    (0.5, &["fma(x, y, -(S)((S)x * (S)y))", "fma(x, y, y)", "ldexp(x, n)", "fdim(x, y)"]),
    (2.0, &["cbrt(x)", "log1p(x)", "rsqrt(x)", "x / y", "sqrt(x)"]),
    (3.0, &["exp(x)", "exp2(x)", "exp10(x)", "expm1(x)", "log(x)", "log2(x)", "log10(x)"]),
    (4.0, &["sin(x)", "cos(x)", "sinpi(x)", "cospi(x)", "asin(x)", "acos(x)", "hypot(x, y)"]),
    (4.0, &["sinh(x)", "cosh(x)", "asinh(x)", "acosh(x)"]),
    (5.0, &["tan(x)", "tanh(x)", "atan(x)", "atanh(x)", "asinpi(x)", "acospi(x)", "atanpi(x)"]),
    (6.0, &["atan2(x, y)", "atan2pi(x, y)", "tanpi(x)"]),
    (
        16.0,
        &["pow(x, y)", "powr(x, y)", "pown(x, n)", "rootn(x, n)", "erf(x)", "erfc(x)", "tgamma(x)"],
    ),
    (16.0, &["lgamma(fabs(x) + 3)"]),
];

/// glibc's cube root is several units off, so the reference takes a step of Newton's method.
const BETTER_CUBE_ROOT: &str = "
    double better(double x, double r) { double s = r * r; return r - (fma(s, r, -x) + fma(r, r, -s) * r) / (3 * s); }
    #define cbrt(x) better(x, cbrt(x))
";

const SAMPLES: usize = 1 << 14;

struct Format {
    name: &'static str,
    digits: i32,
    most_exponent: i32,
    round: fn(f64) -> f64,
}

fn main() -> Result<ExitCode> {
    Ok(Suite::of(atomlane::new_registry()?, CASES).run(&["wgpu"]))
}

fn floats_are_within_bounds(t: &Fixture) -> Result<()> {
    check(
        t,
        &Format { name: "float", digits: 24, most_exponent: 127, round: |x| (x as f32).into() },
    )
}

fn doubles_are_within_bounds(t: &Fixture) -> Result<()> {
    check(t, &Format { name: "double", digits: 53, most_exponent: 1023, round: |x| x })
}

/// Numbers of every size, and many where functions are hard: near 1, near the multiples of a
/// quarter turn, and where an exponential is about to overflow.
fn samples(format: &Format, seed: u64) -> Vec<f64> {
    let (mut random, most) = (fastrand::Rng::with_seed(seed), format.most_exponent);
    let sample = |_| {
        let (share, sign) = (random.f64(), if random.u32(..3) == 0 { -1.0 } else { 1.0 });
        let size = match random.u32(..8) {
            0 => (1.0 + share) * 2f64.powi(random.i32(1 - most..=most)),
            1 => (1.0 + share) * 2f64.powi(random.i32(-30..30)),
            2 => 1.0 + (share - 0.5) * 2f64.powi(random.i32(-format.digits..0)),
            3 => f64::from(random.u32(..1 << 24) >> random.u32(..24)) * std::f64::consts::FRAC_PI_2,
            4 => share * f64::from(most),
            5 => f64::from(random.u32(..40)) / 4.0,
            6 => share * 30.0,
            _ => share * 2.0,
        };
        (format.round)(sign * size)
    };
    (0..SAMPLES).map(sample).collect()
}

/// Each call's results, worked out in type `T` on numbers that type `S` holds.
fn results(device: &Device, [t, s]: [&str; 2], x: &[f64], y: &[f64]) -> Result<Vec<Vec<f64>>> {
    let calls = || BOUNDS.iter().flat_map(|(_, calls)| *calls).enumerate();
    let kernels = calls().map(|(nth, call)| {
        format!(
            "kernel void call{nth}(global T *out, global const T *xs, global const T *ys) {{
                 int i = get_global_id(0), n = i % 41 - 20; T x = xs[i], y = ys[i]; out[i] = {call}; }}\n"
        )
    });
    let start = if device.is_host() { BETTER_CUBE_ROOT } else { "" };
    let program = device.build(
        &Source::text("calls.cl", start.to_owned() + &kernels.collect::<String>())
            .define("T", t)
            .define("S", s),
    )?;
    let single = |all: &[f64]| all.iter().map(|&one| one as f32).collect::<Vec<_>>();
    let run = |(nth, _)| {
        let (kernel, grid) = (program.kernel(&format!("call{nth}"))?, Grid::new(SAMPLES));
        let (mut doubles, mut floats) = (vec![0.0; SAMPLES], vec![0.0_f32; SAMPLES]);
        if t == "double" {
            // SAFETY: each work-item has one number of each.
            return unsafe { kernel.launch(grid, (&mut doubles[..], x, y)) }.map(|()| doubles);
        }
        // SAFETY: as above.
        unsafe { kernel.launch(grid, (&mut floats[..], &single(x)[..], &single(y)[..])) }?;
        Ok(floats.into_iter().map(f64::from).collect())
    };
    calls().map(run).collect()
}

fn check(t: &Fixture, format: &Format) -> Result<()> {
    let (x, y) = (samples(format, 1), samples(format, 2));
    let got = results(&t.device, [format.name; 2], &x, &y)?;
    let wanted = results(&t.registry.open("cpu://")?, ["double", format.name], &x, &y)?;
    // A device may flush subnormal numbers, which the last digits of a result so small would be.
    let least = 2f64.powi(1 - format.most_exponent);
    let calls =
        BOUNDS.iter().flat_map(|&(bound, calls)| calls.iter().map(move |call| (call, bound)));
    let mut failures = Vec::new();
    for ((call, bound), (got, wanted)) in calls.zip(got.iter().zip(&wanted)) {
        let is_exact = format.name == "double" && ["x / y", "sqrt(x)"].contains(call);
        let bound = if is_exact { 0.0 } else { bound };
        let error = |at: usize| {
            let (got, wanted) = (got[at], wanted[at]);
            let exponent = (wanted.to_bits() >> 52 & 0x7ff) as i32 - 1023;
            let unit = 2f64.powi(exponent.max(-900)) * 2f64.powi(1 - format.digits);
            match (format.round)(wanted) {
                // wgpu does not promise infinities or NaN.
                rounded if !rounded.is_finite() || rounded == got => 0.0,
                _ if (got - wanted).abs() < least => 0.0,
                _ => ((got - wanted).abs() / unit).min(f64::MAX),
            }
        };
        let worst =
            (0..SAMPLES).max_by(|&one, &other| error(one).total_cmp(&error(other))).unwrap_or(0);
        assert!(wanted.iter().filter(|one| one.is_finite()).count() > SAMPLES / 8, "{call}");
        let report = format!(
            "{} {call}: {:.2} of {bound} at x = {:e}, y = {:e}, n = {}: {:e}, not {:e}",
            format.name,
            error(worst),
            x[worst],
            y[worst],
            worst as i32 % 41 - 20,
            got[worst],
            wanted[worst]
        );
        if std::env::var_os("ATOMLANE_VERBOSE").is_some() {
            println!("{report}");
        }
        failures.extend((error(worst) > bound).then_some(report));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
