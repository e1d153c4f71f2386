//! Gets a SPNEGO token from the user's Kerberos ticket cache, through the system's GSSAPI library.
//!
//! The library is loaded on first use, so that schedtop builds and starts without it.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use libloading::Library;

#[cfg(target_os = "macos")]
const LIBRARY: &str = "/System/Library/Frameworks/GSS.framework/GSS";
#[cfg(not(target_os = "macos"))]
const LIBRARY: &str = "libgssapi_krb5.so.2";

/// The OID 1.2.840.113554.1.2.1.4, for names of the form `service@host`.
const HOST_BASED_SERVICE: &[u8] = b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04";
/// The OID 1.3.6.1.5.5.2, for the SPNEGO mechanism.
const SPNEGO: &[u8] = b"\x2b\x06\x01\x05\x05\x02";
/// The bits of a major status that mean failure (RFC 2744, section 3.9.1).
const FAILURE: u32 = 0xffff_0000;

/// The loaded library. It is never unloaded, because it registers destructors of its own.
static GSSAPI: LazyLock<Option<Library>> = LazyLock::new(|| {
    // SAFETY: this is the system's Kerberos library, whose initialisers have no preconditions.
    unsafe { Library::new(LIBRARY) }.ok()
});

/// `gss_OID_desc`: a length and a pointer.
#[cfg_attr(all(target_os = "macos", target_arch = "x86_64"), repr(C, packed(2)))]
#[cfg_attr(not(all(target_os = "macos", target_arch = "x86_64")), repr(C))]
struct Oid(u32, *const u8);

/// `gss_buffer_desc`: a length and a pointer.
#[repr(C)]
struct Buffer(usize, *const u8);

/// An opaque GSSAPI handle, or any pointer argument for which we pass null.
type Handle = *mut c_void;
type ImportName = unsafe extern "C" fn(&mut u32, &Buffer, &Oid, &mut Handle) -> u32;
#[rustfmt::skip]
type InitContext = unsafe extern "C" fn(
    &mut u32, Handle, &mut Handle, Handle, &Oid, u32, u32, Handle, Handle, Handle, &mut Buffer, Handle, Handle,
) -> u32;
type ReleaseBuffer = unsafe extern "C" fn(&mut u32, &mut Buffer) -> u32;
type ReleaseName = unsafe extern "C" fn(&mut u32, &mut Handle) -> u32;
type DeleteContext = unsafe extern "C" fn(&mut u32, &mut Handle, Handle) -> u32;

/// Why no Kerberos token could be made.
#[derive(Debug, thiserror::Error)]
pub enum KerberosError {
    #[error("it asks for Kerberos, and {LIBRARY} is not installed here; install the Kerberos client libraries")]
    NoLibrary,
    #[error("no Kerberos ticket for HTTP/{0}; run kinit, as yours may have expired, and use the host's full name")]
    NoTicket(String),
}

/// Makes the token that proves who we are to the web server on `host`. This may block while the KDC is asked.
pub fn token(host: &str) -> Result<Vec<u8>, KerberosError> {
    let library = GSSAPI.as_ref().ok_or(KerberosError::NoLibrary)?;
    let missing = |_| KerberosError::NoLibrary;
    let service = format!("HTTP@{host}");
    let oid = |bytes: &'static [u8]| Oid(bytes.len() as u32, bytes.as_ptr());
    let mut minor = 0;
    let mut name = null_mut();
    let mut context = null_mut();
    let mut output = Buffer(0, null());
    let none: Handle = null_mut();

    // SAFETY: the signatures are those of RFC 2744. Every pointer passed in outlives its call,
    // or is null where the RFC allows it. `output` is copied before it is released, and releasing
    // a null name, context or buffer is an error that the library reports and survives.
    unsafe {
        let import_name = library.get::<ImportName>(b"gss_import_name").map_err(missing)?;
        let init_context = library.get::<InitContext>(b"gss_init_sec_context").map_err(missing)?;
        let release_buffer = library.get::<ReleaseBuffer>(b"gss_release_buffer").map_err(missing)?;
        let release_name = library.get::<ReleaseName>(b"gss_release_name").map_err(missing)?;
        let delete_context = library.get::<DeleteContext>(b"gss_delete_sec_context").map_err(missing)?;

        let mut major =
            import_name(&mut minor, &Buffer(service.len(), service.as_ptr()), &oid(HOST_BASED_SERVICE), &mut name);
        if major & FAILURE == 0 {
            major = init_context(
                &mut minor,
                none,
                &mut context,
                name,
                &oid(SPNEGO),
                0,
                0,
                none,
                none,
                none,
                &mut output,
                none,
                none,
            );
        }
        let token = (major & FAILURE == 0 && !output.1.is_null())
            .then(|| std::slice::from_raw_parts(output.1, output.0).to_vec());
        release_buffer(&mut minor, &mut output);
        delete_context(&mut minor, &mut context, none);
        release_name(&mut minor, &mut name);
        token.ok_or_else(|| KerberosError::NoTicket(host.to_owned()))
    }
}
