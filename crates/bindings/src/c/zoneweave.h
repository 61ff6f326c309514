/* The C ABI of a Zoneweave game's client. It is C99, and C++ too.
 *
 * Most programs use the typed functions that `bindings --lang c` writes, and call only those below that
 * take no bytes. Bytes are one value in flat form, which crates/codec/src/flat.rs specifies.
 *
 * - A pointer may be null if its length or capacity is 0. Otherwise it must be valid for that many items.
 * - `out, capacity, len` receives a value. `*len` is the size that it needs. ZW_SHORT_BUFFER consumes
 *   nothing, so grow the buffer and call again.
 * - The library keeps no pointer, and calls nothing back.
 * - Any thread may call. Calls for one client run one at a time.
 */
#ifndef ZONEWEAVE_H
#define ZONEWEAVE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A client. 0 is never valid, and a handle is never reused. */
typedef uint64_t zw_client;

/** What a function returns. Errors are negative. */
typedef int32_t zw_status;
enum {
    ZW_OK = 0,
    /** There is no such thing now. It is not an error. */
    ZW_NONE = 1,
    /** A pointer is null or misaligned. */
    ZW_NULL = -1,
    /** The client was freed, or never opened. */
    ZW_BAD_HANDLE = -2,
    ZW_SHORT_BUFFER = -3,
    /** A value is malformed, or its text is not UTF-8. */
    ZW_BAD_VALUE = -4,
    /** The bindings were generated from other types than the library has. */
    ZW_STALE_BINDINGS = -5,
    /** Game code panicked, and the client has logged out. Only zw_error and zw_free still work. */
    ZW_PANIC = -6,
    /** The call is not possible, or not now. zw_error says why. */
    ZW_REFUSED = -7
};

/** The values of zw_frame.phase. */
enum { ZW_CONNECTING = 0, ZW_PLAYING = 1, ZW_RECONNECTING = 2, ZW_DISCONNECTED = 3 };

/** An entity's id. A player's has `high` 0, and the player's id in `low`. */
typedef struct zw_id {
    uint64_t high;
    uint64_t low;
} zw_id;

/** An entity, as it is to be drawn. */
typedef struct zw_entity {
    zw_id id;
    /** Millimetres, with z up. */
    int32_t pos[3];
    /** Millimetres a tick. */
    int32_t vel[3];
    /** A small number that is the entity's while it is in view, and is then reused. Unused for `me`. */
    uint32_t slot;
    /** Never 0. It differs from before when the public state has changed, or the slot has a new entity. */
    uint32_t revision;
    /** What it rides. `high` is 0 if it rides nothing. */
    zw_id carrier;
    /** For a rider, its position in its carrier's frame. Otherwise zero. */
    int32_t local_pos[3];
    /** For a carrier, its heading in 65,536ths of a turn from east towards north. Otherwise 0. */
    uint32_t yaw;
} zw_entity;

/** What a poll found. A revision is 0 while there is no such value, and changes when the value does. */
typedef struct zw_frame {
    /** The player. Its revision is 0 while there is none. */
    zw_entity me;
    /** It is ZW_DISCONNECTED before the first zw_connect too. */
    uint32_t phase;
    /** The place in the login queue from 1, or else 0. */
    uint32_t queue_place;
    /** How many other entities are in view. */
    uint32_t others;
    /** How many events wait. */
    uint32_t events;
    uint32_t private_revision;
    uint32_t predicted_revision;
    /** Of the map and the visit. */
    uint32_t world_revision;
    uint32_t reserved;
} zw_frame;

/** A status in English. The text is static. */
const char *zw_status_text(zw_status status);

/** Makes a client that has yet to connect. `stamp` is that of the bindings. */
zw_status zw_open(uint64_t stamp, zw_client *client);
/** Logs out, and frees the client. */
zw_status zw_free(zw_client client);
/** The text of the client's last error or of its panic, as UTF-8 with no terminator. */
zw_status zw_error(zw_client client, uint8_t *out, size_t capacity, size_t *len);

/** Starts to log in, given an Options. It is refused unless the phase is ZW_DISCONNECTED. It blocks only
 *  to look up a host name. */
zw_status zw_connect(zw_client client, const uint8_t *options, size_t options_len);
/** Replaces the login token with a newer one, given a String. */
zw_status zw_set_token(zw_client client, const uint8_t *token, size_t token_len);
/** Logs out. Further polls see to it that the goodbye arrives. */
zw_status zw_leave(zw_client client);

/** Sets the Input of every tick from now on. */
zw_status zw_set_input(zw_client client, const uint8_t *held, size_t held_len);
/** Lays the non-zero fields of an Input over the held one, for the next tick only. Presses before a tick
 *  add up. */
zw_status zw_press(zw_client client, const uint8_t *pressed, size_t pressed_len);

/** Receives, predicts and sends. Call it on every frame, with the time since any fixed start. If `others`
 *  is too short, it gives ZW_SHORT_BUFFER with `frame` filled: grow the array, and call zw_others. */
zw_status zw_poll(zw_client client, uint64_t now_us, zw_frame *frame, zw_entity *others, size_t capacity);
/** The other entities of the last poll, in order of id. `*count` is how many there are. */
zw_status zw_others(zw_client client, zw_entity *others, size_t capacity, size_t *count);
/** Takes the next ClientEvent, or gives ZW_NONE. */
zw_status zw_next_event(zw_client client, uint8_t *out, size_t capacity, size_t *len);
/** As zw_next_event, but the event stays the next. */
zw_status zw_peek_event(zw_client client, uint8_t *out, size_t capacity, size_t *len);

/** The Public of an entity in view, or of the player. */
zw_status zw_public(zw_client client, uint64_t high, uint64_t low, uint8_t *out, size_t capacity, size_t *len);
/** The player's Private. */
zw_status zw_private(zw_client client, uint8_t *out, size_t capacity, size_t *len);
/** The player's Predicted. */
zw_status zw_predicted(zw_client client, uint8_t *out, size_t capacity, size_t *len);
/** The World. */
zw_status zw_world(zw_client client, uint8_t *out, size_t capacity, size_t *len);
/** The Stats, from the first zw_connect on. */
zw_status zw_stats(zw_client client, uint8_t *out, size_t capacity, size_t *len);
/** Calls one of the game's lookups. It gives ZW_NONE until the map is loaded. */
zw_status zw_lookup(zw_client client, uint32_t index, const uint8_t *argument, size_t argument_len,
                    uint8_t *out, size_t capacity, size_t *len);

/** Sends a Command. Its reply will have `*id`. */
zw_status zw_command(zw_client client, const uint8_t *command, size_t command_len, uint64_t *id);
/** Sends a Command as a query to a Name. Its answer will have `*id`. */
zw_status zw_query(zw_client client, const uint8_t *name, size_t name_len, const uint8_t *command,
                   size_t command_len, uint64_t *id);
/** Follows the entity of a Name. */
zw_status zw_subscribe(zw_client client, const uint8_t *name, size_t name_len);
/** Ends the subscription to a Name, if there is one. */
zw_status zw_unsubscribe(zw_client client, const uint8_t *name, size_t name_len);
/** The Public of a subscribed entity, given its Name. */
zw_status zw_named(zw_client client, const uint8_t *name, size_t name_len, uint8_t *out, size_t capacity,
                   size_t *len);

/** For debugging: three coordinates. Kind 0 is where the server last had an entity, and kind 1 is the
 *  player's own prediction without smoothing. */
zw_status zw_raw_position(zw_client client, uint64_t high, uint64_t low, uint32_t kind, int32_t *pos);
/** For tests: makes the network worse, given a String such as "rtt=150ms,loss=5%". */
zw_status zw_impair(zw_client client, const uint8_t *impairment, size_t impairment_len);
/** For tests: lets nothing through for a while. */
zw_status zw_cut(zw_client client, uint32_t millis);

#ifdef __cplusplus
}
#endif

#endif
