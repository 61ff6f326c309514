/* Writes and reads the flat form, for the generated source alone. After a failure every step does nothing,
 * so only the end needs a check. */
#ifndef ZONEWEAVE_FLAT_H
#define ZONEWEAVE_FLAT_H

#include <stdlib.h>

#include "zoneweave_values.h"

/* It is past what the library accepts, and stops a value that points to itself. */
#define ZW_MAX_DEPTH 512
/* No generated type needs more. */
#define ZW_ALIGNMENT 8

/* One value's bytes. Only one that outgrows `first` is on the heap. */
typedef struct zw_flat {
    uint8_t *bytes;
    size_t capacity;
    size_t len;
    zw_status status;
    unsigned depth;
    /* While reading: the next byte, the arena, and how much of that is used. */
    size_t at;
    zw_arena *arena;
    size_t used;
    uint8_t first[1024];
} zw_flat;

static inline void zw_begin(zw_flat *flat) {
    flat->bytes = flat->first;
    flat->capacity = sizeof flat->first;
    flat->len = 0;
    flat->status = ZW_OK;
    flat->depth = 0;
    flat->first[0] = 0;
}

static inline void zw_end(zw_flat *flat) {
    if (flat->bytes != flat->first) free(flat->bytes);
}

/* Keeps the first failure, and gives false. */
static inline bool zw_fail(zw_flat *flat, zw_status status) {
    if (flat->status == ZW_OK) flat->status = status;
    return false;
}

/* Moves the first `kept` bytes to a larger buffer. */
static inline bool zw_grow(zw_flat *flat, size_t capacity, size_t kept) {
    uint8_t *bytes = (uint8_t *)malloc(capacity);
    if (!bytes) return zw_fail(flat, ZW_SHORT_BUFFER);
    memcpy(bytes, flat->bytes, kept);
    zw_end(flat);
    flat->bytes = bytes;
    flat->capacity = capacity;
    return true;
}

/* Whether a call is to be made again, as the buffer now has the size that it asked for. */
static inline bool zw_retry(zw_flat *flat, zw_status status) {
    return status == ZW_SHORT_BUFFER && zw_grow(flat, flat->len, 0);
}

/* Whether a pointer of the caller's may be followed. */
static inline bool zw_descend(zw_flat *flat, const void *pointer) {
    if (!pointer) return zw_fail(flat, ZW_NULL);
    if (flat->status != ZW_OK || flat->depth == ZW_MAX_DEPTH) return zw_fail(flat, ZW_BAD_VALUE);
    flat->depth++;
    return true;
}

static inline void zw_ascend(zw_flat *flat) {
    flat->depth--;
}

static inline void zw_put(zw_flat *flat, const void *bytes, size_t len) {
    if (len > SIZE_MAX / 4 - flat->len) zw_fail(flat, ZW_BAD_VALUE);
    if (flat->status != ZW_OK || len == 0) return;
    if (flat->len + len > flat->capacity && !zw_grow(flat, 2 * (flat->len + len), flat->len)) return;
    memcpy(flat->bytes + flat->len, bytes, len);
    flat->len += len;
}

static inline void zw_put_number(zw_flat *flat, uint64_t number, size_t width) {
    uint8_t bytes[8];
    for (size_t at = 0; at < 8; at++) bytes[at] = (uint8_t)(number >> (8 * at));
    zw_put(flat, bytes, width);
}

static inline void zw_begin_reading(zw_flat *flat, zw_arena *arena, void *value, size_t size) {
    memset(value, 0, size);
    flat->at = 0;
    flat->arena = arena;
    flat->used = arena ? arena->used : 0;
}

static inline zw_status zw_end_reading(zw_flat *flat) {
    if (flat->at != flat->len) zw_fail(flat, ZW_BAD_VALUE);
    if (flat->status == ZW_OK && flat->arena) flat->arena->used = flat->used;
    return flat->status;
}

/* Zeroed room in the arena. It is null if `count` is 0, or after a failure. */
static inline void *zw_take(zw_flat *flat, size_t count, size_t size) {
    const zw_arena *arena = flat->arena;
    if (count == 0 || flat->status != ZW_OK) return NULL;
    if (arena && arena->bytes && flat->used <= arena->capacity) {
        uint8_t *next = (uint8_t *)arena->bytes + flat->used;
        size_t left = arena->capacity - flat->used;
        size_t padding = size == 1 ? 0 : (size_t)(0 - (uintptr_t)next) % ZW_ALIGNMENT;
        if (padding <= left && count <= (left - padding) / size) {
            flat->used += padding + count * size;
            return memset(next + padding, 0, count * size);
        }
    }
    zw_fail(flat, ZW_SHORT_BUFFER);
    return NULL;
}

/* The next bytes, or null. */
static inline const uint8_t *zw_get(zw_flat *flat, size_t len) {
    if (len > flat->len - flat->at) zw_fail(flat, ZW_BAD_VALUE);
    if (flat->status != ZW_OK) return NULL;
    flat->at += len;
    return flat->bytes + flat->at - len;
}

static inline uint64_t zw_get_number(zw_flat *flat, size_t width) {
    const uint8_t *bytes = zw_get(flat, width);
    uint64_t number = 0;
    for (size_t at = 0; bytes && at < width; at++) number |= (uint64_t)bytes[at] << (8 * at);
    return number;
}

#define ZW_NUMBER(name, type, width)                                      \
    static inline void zw_write_##name(zw_flat *flat, const type *value) { \
        zw_put_number(flat, (uint64_t)*value, width);                     \
    }                                                                     \
    static inline void zw_read_##name(zw_flat *flat, type *value) {        \
        *value = (type)zw_get_number(flat, width);                        \
    }
ZW_NUMBER(bool, bool, 1)
ZW_NUMBER(u8, uint8_t, 1)
ZW_NUMBER(u16, uint16_t, 2)
ZW_NUMBER(u32, uint32_t, 4)
ZW_NUMBER(u64, uint64_t, 8)
ZW_NUMBER(i8, int8_t, 1)
ZW_NUMBER(i16, int16_t, 2)
ZW_NUMBER(i32, int32_t, 4)
ZW_NUMBER(i64, int64_t, 8)

#define ZW_HALVES(name, type, first, first_type, second, second_type)     \
    static inline void zw_write_##name(zw_flat *flat, const type *value) { \
        zw_write_##first_type(flat, &value->first);                       \
        zw_write_##second_type(flat, &value->second);                     \
    }                                                                     \
    static inline void zw_read_##name(zw_flat *flat, type *value) {        \
        zw_read_##first_type(flat, &value->first);                        \
        zw_read_##second_type(flat, &value->second);                      \
    }
ZW_HALVES(u128, zw_u128, low, u64, high, u64)
ZW_HALVES(i128, zw_i128, low, u64, high, i64)
ZW_HALVES(id, zw_id, high, u64, low, u64)

static inline void zw_write_count(zw_flat *flat, const size_t *count) {
    if (*count != (uint32_t)*count) zw_fail(flat, ZW_BAD_VALUE);
    zw_put_number(flat, *count, 4);
}

static inline void zw_read_count(zw_flat *flat, size_t *count) {
    *count = (size_t)zw_get_number(flat, 4);
}

static inline void zw_write_string(zw_flat *flat, const zw_string *value) {
    zw_write_count(flat, &value->len);
    if (value->bytes) {
        zw_put(flat, value->bytes, value->len);
    } else if (value->len > 0) {
        zw_fail(flat, ZW_NULL);
    }
}

static inline void zw_read_string(zw_flat *flat, zw_string *value) {
    zw_read_count(flat, &value->len);
    const uint8_t *bytes = zw_get(flat, value->len);
    char *copy = bytes && value->len > 0 ? (char *)zw_take(flat, value->len + 1, 1) : NULL;
    value->bytes = copy ? (const char *)memcpy(copy, bytes, value->len) : "";
}

#endif
