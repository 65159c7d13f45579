//! Programs that the driver has loaded, and PTX, which the driver compiles itself.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use atomlane_clc::{Dialect, Traits, Unit, traits_symbol};
use atomlane_core::backend::Prepared;
use atomlane_core::{Error, Language, Result, Source};
use cust::sys::{self, CUjit_option};

use super::context::{Context, call};
use super::objects::Module;
use crate::Cubin;
use crate::compile::nvrtc::{c_string, until_zero};
use crate::compile::ptx;

const LOG_BYTES: usize = 1 << 16;

pub struct Program {
    module: Module,
    image: Vec<u8>,
    /// A line for each kernel: its name, a space and its symbol.
    symbols: String,
    /// What it was translated from, if it is in OpenCL C.
    pub unit: Option<Arc<Unit>>,
}

impl Program {
    pub fn new(
        context: &Arc<Context>,
        source: &Source,
        prepared: &Prepared,
        cubin: &Cubin,
    ) -> Result<Self> {
        let lines = cubin.signatures.iter().zip(&cubin.symbols);
        let symbols = lines.map(|(kernel, symbol)| format!("{} {symbol}\n", kernel.name)).collect();
        // SAFETY: a compiler has just made the image.
        unsafe { Self::load(context, source, prepared, symbols, cubin.image.clone()) }
    }

    pub fn to_binary(&self) -> Vec<u8> {
        [self.symbols.as_bytes(), &[0], &self.image].concat()
    }

    /// # Safety
    ///
    /// `binary` is what [`to_binary`](Self::to_binary) gave for this source.
    pub unsafe fn from_binary(
        context: &Arc<Context>,
        source: &Source,
        prepared: &Prepared,
        binary: &[u8],
    ) -> Result<Self> {
        let image = binary.splitn(2, |&byte| byte == 0).nth(1).unwrap_or_default();
        // SAFETY: as the caller promises.
        unsafe { Self::load(context, source, prepared, until_zero(binary), image.to_vec()) }
    }

    /// # Safety
    ///
    /// `image` is empty, a whole cubin, or PTX that ends in a zero, since the driver is not told its length.
    unsafe fn load(
        context: &Arc<Context>,
        source: &Source,
        prepared: &Prepared,
        symbols: String,
        image: Vec<u8>,
    ) -> Result<Self> {
        if image.is_empty() {
            let log = "its options ask for something other than a cubin or PTX".to_owned();
            return Err(Error::Build { program: source.name(), log });
        }
        // SAFETY: as the caller promises.
        let load = |raw| unsafe { call!(cuModuleLoadData(raw, image.as_ptr().cast())) };
        let module = Module { raw: context.get(ptr::null_mut(), load)?, context: context.clone() };
        let is_translated = source.language == Language::OpenClC;
        let unit = is_translated.then(|| Arc::new(prepared.state.get::<Unit>().clone()));
        Ok(Self { module, image, symbols, unit })
    }

    pub fn function(&self, kernel: &str) -> Result<sys::CUfunction> {
        let mut symbols = self.symbols.lines().filter_map(|line| line.split_once(' '));
        let symbol = c_string(symbols.find(|line| line.0 == kernel).map_or(kernel, |line| line.1))?;
        // SAFETY: the module is loaded, and the symbol ends in a zero.
        let found = self.module.context.get(ptr::null_mut(), |function| unsafe {
            call!(cuModuleGetFunction(function, self.module.raw, symbol.as_ptr()))
        });
        let refusal = || self.unit.as_ref()?.refusal(Dialect::Cuda, kernel);
        found.map_err(|error| refusal().unwrap_or(error))
    }

    /// What the translation says of a kernel, if the program is in OpenCL C.
    pub fn traits(&self, kernel: &str) -> Result<Option<Traits>> {
        if self.unit.is_none() {
            return Ok(None);
        }
        let (context, symbol) = (&self.module.context, c_string(&traits_symbol(kernel))?);
        // SAFETY: the module is loaded, the symbol ends in a zero, and the size may be left out.
        let address = context.get(0, |address| unsafe {
            call!(cuModuleGetGlobal_v2(address, ptr::null_mut(), self.module.raw, symbol.as_ptr()))
        })?;
        // SAFETY: the variable is a `Traits`, and the copy is done when the call returns.
        let read = |to: *mut Traits| unsafe {
            call!(cuMemcpyDtoH_v2(to.cast(), address, size_of::<Traits>()))
        };
        context.get(Traits::default(), read).map(Some)
    }
}

/// Compiles PTX for the context's device. Each part of the source is a module, and they are linked.
pub fn assemble(context: &Context, source: &Source) -> Result<Cubin> {
    if !(source.defines.is_empty() && source.options.is_empty()) {
        return Err(Error::Invalid(format!(
            "{} is PTX, which takes no macros or options",
            source.name()
        )));
    }
    let (mut errors, mut notes) = (vec![0_u8; LOG_BYTES], vec![0_u8; LOG_BYTES]);
    let mut options = [
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
        CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        CUjit_option::CU_JIT_INFO_LOG_BUFFER,
        CUjit_option::CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES,
    ];
    let size = ptr::without_provenance_mut::<c_void>(LOG_BYTES);
    let mut values = [errors.as_mut_ptr().cast(), size, notes.as_mut_ptr().cast(), size];
    // SAFETY: each option has its value, and they and the logs outlive the linker.
    let linker = context.get(ptr::null_mut(), |linker| unsafe {
        call!(cuLinkCreate_v2(
            options.len() as u32,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
            linker
        ))
    })?;
    // SAFETY: the linker is alive.
    let image = unsafe { link(context, linker, source) };
    // SAFETY: the linker is alive, and is not used again.
    _ = context.run(|| unsafe { call!(cuLinkDestroy(linker)) });
    let image = image.map_err(|error| match until_zero(&errors) {
        log if log.is_empty() => error,
        log => Error::Build { program: source.name(), log },
    })?;

    let entries = source.parts.iter().flat_map(|part| ptx::entries(&part.text()));
    let signatures = entries.map(|ptx::Entry { mut signature, shared }| {
        signature.params.extend(shared);
        signature
    });
    let signatures: Vec<_> = signatures.collect();
    let symbols = signatures.iter().map(|kernel| kernel.name.clone()).collect();
    Ok(Cubin { image, signatures, symbols, log: until_zero(&notes) })
}

/// # Safety
///
/// `linker` is alive.
unsafe fn link(context: &Context, linker: sys::CUlinkState, source: &Source) -> Result<Vec<u8>> {
    for part in &source.parts {
        let (name, mut text) =
            (c_string(&part.name)?, c_string(&part.text())?.into_bytes_with_nul());
        let (kind, data) = (sys::CUjitInputType::CU_JIT_INPUT_PTX, text.as_mut_ptr().cast());
        let (len, options, values) = (text.len(), ptr::null_mut(), ptr::null_mut());
        // SAFETY: both texts end in a zero, and the driver keeps neither.
        context.run(|| unsafe {
            call!(cuLinkAddData_v2(linker, kind, data, len, name.as_ptr(), 0, options, values))
        })?;
    }
    let mut len = 0;
    // SAFETY: it only writes the place and length of the image.
    let complete = |image| unsafe { call!(cuLinkComplete(linker, image, &mut len)) };
    let image = context.get(ptr::null_mut(), complete)?;
    // SAFETY: the linker holds so many bytes there until it is destroyed.
    Ok(unsafe { std::slice::from_raw_parts(image.cast::<u8>(), len) }.to_vec())
}
