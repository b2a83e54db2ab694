//! Who this process runs as, and access lists that let in nobody else.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, BorrowedHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo, SDDL_REVISION_1,
    SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};
use windows_sys::Win32::System::WindowsProgramming::GetUserNameW;

use super::{check, owned, wide};

/// The longest user name, and its final NUL.
const NAME_UNITS: usize = 257;

/// Memory that Windows has allocated for a result.
struct Allocated(*mut c_void);

impl Drop for Allocated {
    fn drop(&mut self) {
        // SAFETY: it is null, or came from a call that documents `LocalFree` as the way to release it.
        unsafe { LocalFree(self.0) };
    }
}

/// The security descriptor of something new that belongs to this user, and that inherits no access from its folder.
pub(super) struct OwnerOnly(Allocated);

impl OwnerOnly {
    pub fn pipe() -> io::Result<Self> {
        Self::with(|user| format!("(A;;FA;;;{user})"))
    }

    /// SYSTEM is let in as in a user's profile, for backups. Windows' OpenSSH accepts that too.
    pub fn file() -> io::Result<Self> {
        Self::with(|user| format!("(A;;FA;;;{user})(A;;FA;;;SY)"))
    }

    /// Whatever is made in it inherits the list.
    pub fn folder() -> io::Result<Self> {
        Self::with(|user| format!("(A;OICI;FA;;;{user})(A;OICI;FA;;;SY)"))
    }

    fn with(entries: impl FnOnce(&str) -> String) -> io::Result<Self> {
        let user = own_sid()?;
        // The owner is named, because what an elevated process makes would belong to all administrators.
        let text = wide(format!("O:{user}D:P{}", entries(&user)))?;
        let mut descriptor = Allocated(null_mut());
        // SAFETY: `text` ends in NUL, and the size of the result may be left unasked.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(
                text.as_ptr(),
                SDDL_REVISION_1,
                &mut descriptor.0,
                null_mut(),
            )
        })?;
        Ok(Self(descriptor))
    }

    /// Valid for as long as `self` lives.
    pub fn attributes(&self) -> SECURITY_ATTRIBUTES {
        let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
        SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: self.0.0, bInheritHandle: 0 }
    }
}

/// Whether this user owns the object. Only an administrator can name another user as the owner of what they make.
pub(super) fn is_own(object: BorrowedHandle<'_>) -> io::Result<bool> {
    let (mut owner, mut descriptor) = (null_mut(), Allocated(null_mut()));
    // SAFETY: the handle is open, and the parts that are not asked for may be null.
    let error = unsafe {
        GetSecurityInfo(
            object.as_raw_handle(),
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            null_mut(),
            null_mut(),
            null_mut(),
            &mut descriptor.0,
        )
    };
    if error != 0 {
        return Err(io::Error::from_raw_os_error(error.cast_signed()));
    }
    // SAFETY: `owner` points into `descriptor`, which is still alive.
    Ok(!owner.is_null() && unsafe { text_of(owner) }? == own_sid()?)
}

pub(crate) fn user_name() -> io::Result<String> {
    let (mut name, mut length) = ([0; NAME_UNITS], NAME_UNITS as u32);
    // SAFETY: `length` is the size of `name`.
    check(unsafe { GetUserNameW(name.as_mut_ptr(), &mut length) })?;
    Ok(String::from_utf16_lossy(name.split(|unit| *unit == 0).next().unwrap_or_default()))
}

/// This user's security identifier, as in `S-1-5-21-…`.
fn own_sid() -> io::Result<String> {
    /// Windows writes the identifier, of at most 68 bytes, after the structure that points to it.
    #[repr(C)]
    struct Answer(TOKEN_USER, [u8; 68]);

    let (mut token, mut answer, mut length) = (null_mut(), Answer(TOKEN_USER::default(), [0; 68]), 0);
    // SAFETY: the token is new and ours to close. `answer` is as large as is said, and stays in place while it is read.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let (token, size) = (owned(token)?, size_of::<Answer>() as u32);
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, (&raw mut answer).cast(), size, &mut length))?;
        text_of(answer.0.User.Sid)
    }
}

/// # Safety
/// `sid` points to a security identifier.
unsafe fn text_of(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: on success `text` is a string that ends in NUL, and it is read before it is freed.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let _allocated = Allocated(text.cast());
        let units: Vec<u16> = (0..).map(|index| *text.add(index)).take_while(|unit| *unit != 0).collect();
        Ok(String::from_utf16_lossy(&units))
    }
}
