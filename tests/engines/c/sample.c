/* The value of `Shapes::sample`, built by hand. */
#include "script.h"

#define TEXT(literal) {literal, sizeof literal - 1}
#define LIST(array) {array, sizeof array / sizeof *array}

probe_Shapes sample(void) {
    static const uint8_t bytes[] = {0, 1, 255};
    static const int16_t queue[] = {-1, 2};
    /* The library puts a set in order. */
    static const zw_string set[] = {TEXT("b"), TEXT("a")};
    static const probe_entry_u64_string by_id[] = {{1, TEXT("one")}, {UINT64_MAX, TEXT("max")}};
    static const bool flags[] = {true, false};
    static const probe_entry_Cell_list_bool by_cell[] = {{{-1, 2}, LIST(flags)}};
    static const probe_option_option_u8 maybes[] = {{0}, {true, {0}}, {true, {true, 7}}};
    static const probe_ResultU8String results[] = {
        {probe_ResultU8String_Ok, {.ok = 1}},
        {probe_ResultU8String_Err, {.err = TEXT("no")}},
    };
    static const probe_Kind kinds[] = {
        {.tag = probe_Kind_Plain},
        {probe_Kind_One, {.one = 1}},
        {probe_Kind_Two, {.two = {-2, TEXT("two")}}},
        {probe_Kind_Named, {.named = {(UINT64_C(1) << 53) + 1, {true, probe_Color_Green}}}},
    };
    static const probe_Tree leaf = {probe_Tree_Leaf, {.leaf = 2}};
    static const probe_Tree trees[] = {{probe_Tree_Leaf, {.leaf = 1}}, {probe_Tree_Not, {.not_ = &leaf}}};
    static const probe_Chain second = {.value = 2};
    static const zw_id entities[] = {{0, UINT64_MAX}, {UINT64_C(0x180000002), UINT64_MAX - 2}};
    return (probe_Shapes){
        .flag = true,
        .letter = 0x1f980,
        .unsigned_ = {UINT8_MAX, UINT16_MAX, UINT32_MAX, UINT64_MAX, {UINT64_MAX, UINT64_MAX - 1}},
        .signed_ = {INT8_MIN, INT16_MIN, INT32_MIN, INT64_MIN, {INT64_MIN, 1}},
        .text = TEXT("héllo 世🦀"),
        .bytes = LIST(bytes),
        .queue = LIST(queue),
        .units = {2},
        .grid = {{{{1, 2}}, {{3, 4}}, {{5, 6}}}},
        .set = LIST(set),
        .by_id = LIST(by_id),
        .by_cell = LIST(by_cell),
        .maybes = LIST(maybes),
        .maybe_unit = {true},
        .results = LIST(results),
        .kinds = LIST(kinds),
        .color = probe_Color_Blue,
        .meters = -5,
        .pair = {1, {true, TEXT("")}},
        .tree = {probe_Tree_All, {.all = LIST(trees)}},
        .chain = {1, {true, &second}},
        .entities = LIST(entities),
        .player = (UINT64_C(1) << 53) + 1,
        .tick = UINT64_C(1) << 40,
        .pos = {1, -2, 3},
        .angle = 40000,
        .name = {TEXT("board"), TEXT("news")},
    };
}
