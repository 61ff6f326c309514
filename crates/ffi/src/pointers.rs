//! Turns C's pointers into references, after the checks that can be made.
//!
//! # Safety
//! In each function, a pointer that is not null must be valid for its length until the call returns.
//! Memory that is read may also be written, as a caller may have one buffer for both. So a function must
//! be done with what it reads before it calls [`Out::write`].

use std::{ptr, slice};

use crate::status::{Outcome, ZW_BAD_VALUE, ZW_NONE, ZW_NULL, ZW_SHORT_BUFFER};

fn check<T>(pointer: *const T, len: usize) -> Outcome {
    if len > 0 && (pointer.is_null() || !pointer.is_aligned()) {
        Err(ZW_NULL.into())
    } else if len > isize::MAX as usize / size_of::<T>() {
        Err(ZW_BAD_VALUE.into())
    } else {
        Ok(())
    }
}

pub unsafe fn input<'a>(bytes: *const u8, len: usize) -> Outcome<&'a [u8]> {
    check(bytes, len)?;
    // SAFETY: see the module.
    Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(bytes, len) } })
}

pub unsafe fn items<'a, T>(items: *mut T, len: usize) -> Outcome<&'a mut [T]> {
    check(items, len)?;
    // SAFETY: see the module.
    Ok(if len == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(items, len) } })
}

/// Where one result goes. It may hold anything until it is set.
pub struct Place<T>(*mut T);

impl<T: Default> Place<T> {
    /// Sets it to zero, so that a call which fails leaves no stale result.
    pub unsafe fn new(pointer: *mut T) -> Outcome<Place<T>> {
        check(pointer, 1)?;
        let place = Place(pointer);
        place.set(T::default());
        Ok(place)
    }

    pub fn set(&self, value: T) {
        // SAFETY: `new` has checked the pointer.
        unsafe { self.0.write(value) }
    }
}

/// Where a value in flat form goes.
pub struct Out {
    bytes: *mut u8,
    capacity: usize,
    len: Place<usize>,
}

impl Out {
    pub unsafe fn new(bytes: *mut u8, capacity: usize, len: *mut usize) -> Outcome<Out> {
        // SAFETY: see the module.
        let len = unsafe { Place::new(len) }?;
        check(bytes, capacity).map(|()| Out { bytes, capacity, len })
    }

    pub fn write(&self, value: Option<&[u8]>) -> Outcome {
        let value = value.ok_or(ZW_NONE)?;
        self.len.set(value.len());
        if value.len() > self.capacity {
            return Err(ZW_SHORT_BUFFER.into());
        }
        // SAFETY: `new` has checked the pointer, the value fits, and it is the library's own memory.
        unsafe { ptr::copy_nonoverlapping(value.as_ptr(), self.bytes, value.len()) };
        Ok(())
    }
}
