//! The commands that find devices and run kernels.

#[path = "cli_kernels/arguments.rs"]
mod arguments;
mod folder;

use folder::Folder;
use serde_json::{Value, json};

const KERNELS: &str = "
    typedef struct { float mass; int charge; } Particle;
    kernel void axpy(global REAL *out, REAL a, global const REAL *x, global REAL *y) {
        size_t i = get_global_id(0);
        out[i] = a * x[i] + y[i];
    }
    kernel void shift(global float4 *points, float4 by, local float4 *scratch) {
        scratch[get_local_id(0)] = by;
        points[get_global_id(0)] += scratch[get_local_id(0)];
    }
    kernel void weigh(constant Particle *particles, global ulong *out) { *out = ~0ul; }";

fn folder() -> Folder {
    Folder::with(&[("my kernels.cl", KERNELS)])
}

fn launch<'a>(real: &'a str, words: &'a str) -> Vec<&'a str> {
    ["launch", "my kernels.cl", "-D", real].into_iter().chain(words.split(' ')).collect()
}

fn output_with(folder: &Folder, variable: (&str, &str), args: &[&str]) -> (bool, String) {
    let output = folder.command(args).env(variable.0, variable.1).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn launch_prints_each_writable_buffer() {
    let folder = folder();
    let printed = folder.print(&launch("REAL=float", "axpy zeros:3 -0.5 -1,2,0.2 1,1,0"));
    assert_eq!(printed, "out = 1.5 0 -0.1\ny = 1 1 0\n");
    let printed =
        folder.print(&launch("REAL=int", "shift zeros:8 1,2,3,4 local:8 --global 2 --local 2"));
    assert_eq!(printed, "points = 1 2 3 4 1 2 3 4\n");
    assert_eq!(
        folder.print(&launch("REAL=int", "weigh zeros:1 0")),
        "out = 18446744073709551615\n"
    );
}

#[test]
fn a_long_buffer_is_printed_whole_and_in_order() {
    let ramp =
        "kernel void ramp(global float *x) { x[get_global_id(0)] = get_global_id(0) + 0.5f; }";
    let folder = Folder::with(&[("ramp.cl", ramp)]);
    let wanted = String::from_iter((0..300_001).map(|nth| format!(" {nth}.5")));
    let printed = folder.print(&["launch", "ramp.cl", "ramp", "zeros:300001"]);
    assert!(printed == format!("x ={wanted}\n"));
}

#[test]
fn launch_names_what_is_wrong() {
    let folder = folder();
    for (words, status, cause) in [
        ("axp 1", 1, "axpy, shift, weigh"),
        ("axpy 1 1", 1, "takes 4 arguments"),
        ("axpy 1 1 2.5 1", 1, "2.5 does not fit in int"),
        ("axpy 1 x 1 1", 1, "`x` is not a number"),
        ("axpy zeros:many 1 1 1", 1, "`many` is not a count"),
        ("axpy absent.npy 1 1 1", 1, "absent.npy"),
        ("axpy zeros:3 1 1,2,3 4", 1, "`y` has 1), so give the number of work-items with --global"),
        ("weigh 1,2,3 0", 1, "float mass at 0, int charge at 4"),
        ("axpy 1 1 1 1 --out z=z.npy", 1, "no such buffer"),
        ("axpy 1 1 1 1 --global 1,1,1,1", 2, "one to three"),
        ("shift zeros:4 1,2,3,4 4", 1, "local:N"),
        ("axpy 1 1 1 1 --device opencl://nothing:", 1, "the devices are"),
    ] {
        folder.assert_fails(&launch("REAL=int", words), status, cause);
    }
}

#[test]
fn a_saved_buffer_reads_back() {
    let folder = folder();
    assert_eq!(
        folder.print(&launch(
            "REAL=double",
            "axpy zeros:2 2 1,2 0.1,0 --out out=out.npy --out y=y.npy"
        )),
        ""
    );
    assert_eq!(
        folder.print(&launch("REAL=double", "axpy zeros:2 1 out.npy zeros:2")),
        "out = 2.1 4\ny = 0 0\n"
    );
    folder.assert_fails(
        &launch("REAL=float", "axpy zeros:2 1 out.npy zeros:2"),
        1,
        "2.1 is not exact as float",
    );
}

#[test]
#[ignore = "needs NumPy"]
fn numpy_writes_and_reads_the_files() {
    let folder = folder();
    let python = |code: &str| folder.numpy(&format!("x = np.arange(6).reshape(2, 3); {code}"));
    for saved in [
        "x.astype('<f4')",
        "x.astype('>f8')",
        "np.asfortranarray(x)",
        "x.astype('u1')",
        "x.astype('f2')",
    ] {
        python(&format!("np.save('x.npy', {saved})"));
        folder.print(&launch(
            "REAL=float",
            "axpy x.npy 2 x.npy x.npy --out out=out.npy --out y=y.npy",
        ));
        python("out = np.load('out.npy'); assert out.dtype == 'f4' and np.array_equal(out, 3 * x)");
    }
    python("np.save('x.npy', x.astype('c8'))");
    folder.assert_fails(&launch("REAL=float", "axpy x.npy 2 x.npy x.npy"), 1, "c8");
    for length in [1000, 80_127] {
        python(&format!(
            "np.save('x.npy', np.zeros(10_000)); open('x.npy', 'r+b').truncate({length})"
        ));
        folder.assert_fails(&launch("REAL=float", "axpy x.npy 2 x.npy x.npy"), 1, "too short");
    }
}

#[test]
fn describe_prints_three_formats() {
    let folder = folder();
    let describe =
        |format| folder.print(&["describe", "my kernels.cl", "-DREAL=half", "--format", format]);
    assert!(describe("text").starts_with(
        "axpy\n  output  global half* out\n  scalar  half a\n  input   global const half* x\n"
    ));
    assert!(describe("atomese").starts_with(r#"(ChoiceLink (Section (ItemNode "axpy")"#));
    let kernels: Value = serde_json::from_str(&describe("json")).unwrap();
    let field = |name, element, offset| json!({"name": name, "element": element, "width": 1, "size": 4, "offset": offset, "lengths": []});
    let fields = [field("mass", "float", 0), field("charge", "int", 4)];
    let particles = json!({"name": "particles", "element": "Particle", "width": null, "size": 8, "fields": fields, "space": "constant", "direction": "input"});
    assert_eq!(
        (&kernels[2]["params"][0], &kernels[1]["params"][0]["width"]),
        (&particles, &json!(4))
    );
    assert_eq!(folder.feed(&["describe", "-"], "kernel void nothing(void) {}").out, "nothing\n");
}

#[test]
fn devices_says_why_a_backend_is_missing() {
    let folder = Folder::with(&[("libOpenCL.so.1", "not a library")]);
    let backends: Value = serde_json::from_str(&folder.run(&["devices", "--json"]).out).unwrap();
    assert_eq!(backends[3]["devices"][0]["kind"], "cpu");

    let (is_ok, printed) = output_with(&folder, ("OCL_ICD_VENDORS", "."), &["devices"]);
    assert!(is_ok && printed.contains("opencl:// is unavailable: no OpenCL driver"), "{printed}");
    let search_path = format!(".:{}", std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
    let (is_ok, printed) = output_with(&folder, ("LD_LIBRARY_PATH", &search_path), &["devices"]);
    assert!(
        is_ok
            && printed.contains("the OpenCL library cannot be loaded")
            && printed.contains("cpu://"),
        "{printed}"
    );
    let (is_ok, printed) = output_with(&folder, ("CL_GPUOFFSET", "one"), &["devices"]);
    assert!(!is_ok && printed.contains("CL_GPUOFFSET"), "{printed}");
}

#[test]
fn the_cache_is_moved_shown_cleared_and_turned_off() {
    let folder = folder();
    let moved = |args: &[&str]| output_with(&folder, ("ATOMLANE_CACHE_DIR", "cache"), args).1;
    let args = launch("REAL=int", "axpy 0 1 1 1");
    let mut uncached = folder.command(&args);
    assert!(
        uncached
            .envs([("ATOMLANE_CACHE_DIR", "cache"), ("ATOMLANE_NO_CACHE", "1")])
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(moved(&["cache"]).contains("entries 0"));
    moved(&args);
    assert!(moved(&["cache"]).contains("entries 1"));
    assert!(moved(&["cache", "clear"]).contains("entries 0"));
}

#[test]
fn the_profile_and_the_log_go_to_standard_error() {
    let ran = folder().run(&launch("REAL=int", "axpy 0 1 1 1 --profile --verbose"));
    assert_eq!(ran.out, "out = 2\ny = 1\n");
    assert!(
        ran.err.contains("using cpu://") && ran.err.contains("axpy") && ran.err.contains("100.0%"),
        "{ran:?}"
    );
}

#[test]
fn every_command_has_an_example_and_completions() {
    let folder = folder();
    let completions = folder.print(&["completions", "bash"]);
    for command in [
        "devices",
        "describe",
        "launch",
        "run",
        "stats",
        "incoming",
        "dump",
        "cache",
        "completions",
    ] {
        assert!(
            folder.print(&[command, "--help"]).contains(&format!("atomlane {command} ")),
            "{command}"
        );
        assert!(
            folder.print(&[command, "--help"]).contains("Example") && completions.contains(command),
            "{command}"
        );
    }
}
