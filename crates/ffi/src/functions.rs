//! The functions of `zoneweave.h`, which says what each does and what it asks of its caller. Each
//! `unsafe` block here relies on that, and on the rule of the module `pointers`.

use std::ffi::c_char;

use zoneweave_embed::{Entity, Frame, Id, RawPosition};

use crate::handles::{self, Handle, with};
use crate::pointers::{Out, Place, input, items};
use crate::status::{self, Outcome, Status, ZW_BAD_VALUE, ZW_NONE, ZW_SHORT_BUFFER};

#[unsafe(no_mangle)]
extern "C" fn zw_status_text(status: Status) -> *const c_char {
    status::text(status).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn zw_free(client: Handle) -> Status {
    status::of(handles::free(client))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_error(
    client: Handle,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    status::of(handles::with_error(client, |text| {
        unsafe { Out::new(out, capacity, len) }?.write(Some(text.as_bytes()))
    }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_connect(client: Handle, options: *const u8, options_len: usize) -> Status {
    with(client, |client| Ok(client.connect(unsafe { input(options, options_len) }?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_set_token(client: Handle, token: *const u8, token_len: usize) -> Status {
    with(client, |client| Ok(client.set_token(unsafe { input(token, token_len) }?)?))
}

#[unsafe(no_mangle)]
extern "C" fn zw_leave(client: Handle) -> Status {
    with(client, |client| Ok(client.leave()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_set_input(client: Handle, held: *const u8, held_len: usize) -> Status {
    with(client, |client| Ok(client.set_input(unsafe { input(held, held_len) }?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_press(client: Handle, pressed: *const u8, pressed_len: usize) -> Status {
    with(client, |client| Ok(client.press(unsafe { input(pressed, pressed_len) }?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_poll(
    client: Handle,
    now_us: u64,
    frame: *mut Frame,
    others: *mut Entity,
    capacity: usize,
) -> Status {
    with(client, |client| {
        let (frame, others) = unsafe { (Place::new(frame)?, items(others, capacity)?) };
        frame.set(client.poll(now_us)?);
        fits(client.others(others)?, capacity)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_others(
    client: Handle,
    others: *mut Entity,
    capacity: usize,
    count: *mut usize,
) -> Status {
    with(client, |client| {
        let (count, others) = unsafe { (Place::new(count)?, items(others, capacity)?) };
        let all = client.others(others)?;
        count.set(all);
        fits(all, capacity)
    })
}

fn fits(count: usize, capacity: usize) -> Outcome {
    if count <= capacity { Ok(()) } else { Err(ZW_SHORT_BUFFER.into()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_next_event(
    client: Handle,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| {
        unsafe { Out::new(out, capacity, len) }?.write(client.peek_event()?)?;
        client.next_event()?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_peek_event(
    client: Handle,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| unsafe { Out::new(out, capacity, len) }?.write(client.peek_event()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_public(
    client: Handle,
    high: u64,
    low: u64,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| {
        unsafe { Out::new(out, capacity, len) }?.write(client.public(Id { high, low })?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_private(
    client: Handle,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| unsafe { Out::new(out, capacity, len) }?.write(client.private()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_predicted(
    client: Handle,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| unsafe { Out::new(out, capacity, len) }?.write(client.predicted()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_world(
    client: Handle,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| unsafe { Out::new(out, capacity, len) }?.write(client.world()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_stats(
    client: Handle,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| unsafe { Out::new(out, capacity, len) }?.write(client.stats()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_lookup(
    client: Handle,
    index: u32,
    argument: *const u8,
    argument_len: usize,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| {
        let out = unsafe { Out::new(out, capacity, len) }?;
        out.write(client.lookup(index, unsafe { input(argument, argument_len) }?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_command(
    client: Handle,
    command: *const u8,
    command_len: usize,
    id: *mut u64,
) -> Status {
    with(client, |client| {
        let id = unsafe { Place::new(id) }?;
        id.set(client.command(unsafe { input(command, command_len) }?)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_query(
    client: Handle,
    name: *const u8,
    name_len: usize,
    command: *const u8,
    command_len: usize,
    id: *mut u64,
) -> Status {
    with(client, |client| {
        let id = unsafe { Place::new(id) }?;
        let (name, command) = unsafe { (input(name, name_len)?, input(command, command_len)?) };
        id.set(client.query(name, command)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_subscribe(client: Handle, name: *const u8, name_len: usize) -> Status {
    with(client, |client| Ok(client.subscribe(unsafe { input(name, name_len) }?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_unsubscribe(client: Handle, name: *const u8, name_len: usize) -> Status {
    with(client, |client| Ok(client.unsubscribe(unsafe { input(name, name_len) }?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_named(
    client: Handle,
    name: *const u8,
    name_len: usize,
    out: *mut u8,
    capacity: usize,
    len: *mut usize,
) -> Status {
    with(client, |client| {
        let out = unsafe { Out::new(out, capacity, len) }?;
        out.write(client.named(unsafe { input(name, name_len) }?)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_raw_position(
    client: Handle,
    high: u64,
    low: u64,
    kind: u32,
    pos: *mut i32,
) -> Status {
    with(client, |client| {
        let pos = unsafe { Place::new(pos.cast::<[i32; 3]>()) }?;
        let kinds = [RawPosition::Server, RawPosition::Predicted];
        let kind = *kinds.get(kind as usize).ok_or(ZW_BAD_VALUE)?;
        pos.set(client.raw_position(Id { high, low }, kind)?.ok_or(ZW_NONE)?);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn zw_impair(
    client: Handle,
    impairment: *const u8,
    impairment_len: usize,
) -> Status {
    with(client, |client| Ok(client.impair(unsafe { input(impairment, impairment_len) }?)?))
}

#[unsafe(no_mangle)]
extern "C" fn zw_cut(client: Handle, millis: u32) -> Status {
    with(client, |client| Ok(client.cut(millis)?))
}
