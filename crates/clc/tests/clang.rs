//! Compares with clang on darktable's kernels, which are large, real, and full of macros.
//!
//! Unpack Debian's `darktable` package, and name the folder that holds its `usr` in `DEBIAN_KERNELS`.

use std::path::{Path, PathBuf};
use std::process::Command;

use atomlane_clc::{Target, Unit, preprocess};
use atomlane_core::{AddressSpace, ParamKind, Signature, Source};

fn files() -> Vec<PathBuf> {
    let folder = std::env::var_os("DEBIAN_KERNELS").expect("DEBIAN_KERNELS names the folder");
    let paths = std::fs::read_dir(Path::new(&folder).join("usr/share/darktable/kernels"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|end| end == "cl")).collect();
    assert!(files.len() >= 30, "found only {} kernel files", files.len());
    files
}

fn clang(args: &[&str], file: &Path) -> String {
    let output = Command::new("clang-15").args(args).arg("-w").arg(file).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn clang_opencl(args: &[&str], file: &Path) -> String {
    clang(&[&["-cl-std=CL1.2", "-target", "spir64", "-o", "-"], args].concat(), file)
}

fn unit(source: Source) -> Unit {
    preprocess(&source, &Target { images: true, ..Target::translated() }).unwrap()
}

#[test]
#[ignore = "needs clang-15 and DEBIAN_KERNELS"]
fn tokens_are_clangs() {
    let scratch = tempfile::tempdir().unwrap();
    let resolved = scratch.path().join("resolved.cl");
    for file in files() {
        // Without its header clang leaves built-in constants alone, and they are then spelled alike.
        // One is defined as itself, since the kernels ask whether it is.
        let tokens_of = |file| {
            let text = clang_opencl(&["-E", "-P", "-cl-no-stdinc", "-DM_PI_F=M_PI_F"], file);
            unit(Source::text("clang.cl", text)).tokens().unwrap()
        };
        let (ours, theirs) = (unit(Source::file(&file).unwrap()), tokens_of(&file));
        assert!(ours.tokens().unwrap() == theirs, "{}", file.display());
        std::fs::write(&resolved, ours.driver_text()).unwrap();
        assert!(tokens_of(&resolved) == theirs, "the driver's text of {}", file.display());
    }
}

/// Each kernel's name, then the lists that LLVM keeps of its parameters.
fn clangs_view(file: &Path) -> Vec<Vec<String>> {
    let module = clang_opencl(&["-S", "-emit-llvm", "-O0", "-cl-kernel-arg-info"], file);
    let kernels =
        module.lines().filter(|line| line.starts_with("define") && line.contains("spir_kernel"));
    let view = |kernel: &str| {
        let between = |text: &str, from: &str, to: char| {
            text.split_once(from).unwrap().1.split(to).next().unwrap().to_owned()
        };
        let list = |key: &str| {
            let node = between(kernel, &format!("!kernel_arg_{key} "), ' ');
            let mut list =
                between(&module, &format!("\n{node} = !{{"), '}').replace(['!', '"'], "");
            for (long, short) in
                [("i32 ", ""), (" __attribute__((ext_vector_type(", ""), (")))", "")]
            {
                list = list.replace(long, short);
            }
            list.replace("volatile", "")
                .replace("restrict", "")
                .split(',')
                .map(str::trim)
                .collect::<Vec<_>>()
                .join(",")
        };
        let lists = ["name", "addr_space", "type_qual", "base_type"].map(list);
        [between(kernel, "@", '(')].into_iter().chain(lists).collect()
    };
    kernels.map(view).collect()
}

/// The same lists from a signature.
fn our_view(kernel: &Signature) -> Vec<String> {
    let columns = kernel.params.iter().map(|param| {
        let (space, constant, of) = match &param.kind {
            ParamKind::Image { dimensions, .. } => (1, false, format!("image{dimensions}d_t")),
            ParamKind::Sampler | ParamKind::Opaque(_) => (0, false, param.kind.to_string()),
            ParamKind::Value(element) => (0, false, element.to_string()),
            ParamKind::Pointer { element, space, writable } => {
                let spaces = [AddressSpace::Global, AddressSpace::Constant, AddressSpace::Local];
                (
                    1 + spaces.iter().position(|s| s == space).unwrap() as u8,
                    !writable,
                    format!("{element}*"),
                )
            }
        };
        [param.name.clone(), space.to_string(), if constant { "const" } else { "" }.into(), of]
    });
    let columns: Vec<_> = columns.collect();
    let list = |at: usize| columns.iter().map(|column| &*column[at]).collect::<Vec<_>>().join(",");
    [kernel.name.clone()].into_iter().chain((0..4).map(list)).collect()
}

#[test]
#[ignore = "needs clang-15 and DEBIAN_KERNELS"]
fn signatures_are_clangs() {
    let scratch = tempfile::tempdir().unwrap();
    let (mut kernels, mut structs) = (0, 0);
    for file in files() {
        let unit = unit(Source::file(&file).unwrap());
        let (signatures, theirs) = (unit.signatures().unwrap(), clangs_view(&file));
        assert_eq!(signatures.len(), theirs.len(), "{}", file.display());
        let mut assertions = String::new();
        for (signature, theirs) in signatures.iter().zip(theirs) {
            let ours = our_view(signature);
            assert_eq!(ours[..4], theirs[..4]);
            for ((param, ours), theirs) in
                signature.params.iter().zip(ours[4].split(',')).zip(theirs[4].split(','))
            {
                // A pointer to rows is described by their elements.
                let rows = theirs.find('[').zip(theirs.rfind(']'));
                let theirs =
                    rows.map_or(theirs.into(), |(from, to)| theirs.replace(&theirs[from..=to], ""));
                if ours != theirs {
                    assert!(ours.contains(" bytes)") || ours == "int", "{ours} is not {theirs}");
                    let name = theirs.trim_end_matches('*');
                    let size = param.element().unwrap().size();
                    assertions +=
                        &format!("_Static_assert(sizeof({name}) == {size}, \"{ours}\");\n");
                    structs += 1;
                }
            }
            kernels += 1;
        }
        let sizes = scratch.path().join("sizes.cl");
        std::fs::write(&sizes, unit.driver_text().to_owned() + &assertions).unwrap();
        clang_opencl(&["-fsyntax-only"], &sizes);
    }
    println!("compared {kernels} kernels, with {structs} parameters that are structs or enums");
    assert!(kernels > 200 && structs > 0);
}
