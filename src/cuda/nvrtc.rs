//! NVIDIA's compiler for kernels.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr;

use super::loader::{NVRTC, call};

type Handle = *mut c_void;
type Strings = *const *const c_char;

/// Returns NVRTC's major and minor version, or zeros if it does not tell them.
pub fn version() -> (i32, i32) {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: the call writes two integers.
    unsafe { call!(NVRTC, nvrtcVersion(&mut major => *mut c_int, &mut minor => *mut c_int)) }
        .map_or((0, 0), |()| (major, minor))
}

/// Returns the cubin, or else the compiler's log. Each of the `headers` is a name and a text.
pub fn compile(
    source: &str,
    headers: &[(&str, &str)],
    options: &[&str],
) -> Result<Vec<u8>, String> {
    let c_string = |text: &str| CString::new(text).expect("the sources hold no NUL");
    let (names, texts): (Vec<_>, Vec<_>) =
        headers.iter().map(|(name, text)| (c_string(name), c_string(text))).unzip();
    let (source, options) =
        (c_string(source), Vec::from_iter(options.iter().map(|text| c_string(text))));
    let [names, texts, options] =
        [&names, &texts, &options].map(|all| Vec::from_iter(all.iter().map(|it| it.as_ptr())));

    // SAFETY: the types are those of nvrtc.h. The strings and the arrays of pointers outlive the calls
    // that take them, each buffer has the size that NVRTC asked for, and the program is destroyed once.
    unsafe {
        let (mut program, mut len) = (ptr::null_mut(), 0);
        call!(NVRTC, nvrtcCreateProgram(
            &mut program => *mut Handle,
            source.as_ptr() => *const c_char,
            ptr::null() => *const c_char,
            names.len() as c_int => c_int,
            texts.as_ptr() => Strings,
            names.as_ptr() => Strings
        ))?;
        let count = options.len() as c_int;
        let compiled = call!(NVRTC, nvrtcCompileProgram(program => Handle, count => c_int, options.as_ptr() => Strings));
        let cubin = compiled.and_then(|()| {
            call!(NVRTC, nvrtcGetCUBINSize(program => Handle, &mut len => *mut usize))?;
            let mut cubin = vec![0_u8; len];
            call!(NVRTC, nvrtcGetCUBIN(program => Handle, cubin.as_mut_ptr() => *mut u8))?;
            Ok(cubin)
        });
        let cubin = cubin.or_else(|error| {
            call!(NVRTC, nvrtcGetProgramLogSize(program => Handle, &mut len => *mut usize))?;
            let mut log = vec![0_u8; len];
            call!(NVRTC, nvrtcGetProgramLog(program => Handle, log.as_mut_ptr() => *mut u8))?;
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            Err(if log.is_empty() { error } else { log.trim().into() })
        });
        call!(NVRTC, nvrtcDestroyProgram(&mut program => *mut Handle)).and(cubin)
    }
}
