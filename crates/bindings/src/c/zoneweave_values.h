/* The values that every game's bindings share. */
#ifndef ZONEWEAVE_VALUES_H
#define ZONEWEAVE_VALUES_H

#include <stdbool.h>
#include <string.h>

#include "zoneweave.h"

/** UTF-8. A decoded one also has a 0 after its `len` bytes, and may have others among them. */
typedef struct zw_string {
    const char *bytes;
    size_t len;
} zw_string;

typedef struct zw_u128 {
    uint64_t high;
    uint64_t low;
} zw_u128;

/** Two's complement. */
typedef struct zw_i128 {
    int64_t high;
    uint64_t low;
} zw_i128;

/** Your memory, for the strings, lists and recursive parts of decoded values. Those are valid until you
 *  set `used` back. A call that finds too little room gives ZW_SHORT_BUFFER and changes nothing. A null
 *  arena has no room. */
typedef struct zw_arena {
    void *bytes;
    size_t capacity;
    size_t used;
} zw_arena;

/** A C string, which is not copied. Null is the empty string. */
static inline zw_string zw_text(const char *text) {
    zw_string string;
    string.bytes = text;
    string.len = text ? strlen(text) : 0;
    return string;
}

#endif
