/* The frame benchmark of tests/engines/README.md, in C. */
#include "check.h"

enum { CROWD = 1000, ROOM = 2048, WARM_UP_FRAMES = 60, PATIENCE_S = 60 };

static zw_entity others[ROOM];
/* What has been decoded, by slot. */
static struct {
    uint32_t revision;
    uint32_t said;
} known[ROOM];
static volatile int64_t sink;

/* Returns how many entities it read. */
static uint32_t run_frame(zw_client client, uint64_t now_us) {
    uint8_t memory[1024];
    zw_arena arena = {memory, sizeof memory, 0};
    zw_frame frame;
    OK(zw_poll(client, now_us, &frame, others, ROOM));
    for (uint32_t at = 0; at < frame.events; at++, arena.used = 0) {
        probe_ClientEvent event;
        OK(probe_next_event(client, &arena, &event));
    }
    int64_t sum = 0;
    for (const zw_entity *other = others; other < others + frame.others; other++) {
        CHECK(other->slot < ROOM);
        if (known[other->slot].revision != other->revision) {
            probe_Public state;
            OK(probe_public(client, other->id, &arena, &state));
            known[other->slot].revision = other->revision;
            known[other->slot].said = state.said;
            arena.used = 0;
        }
        sum += (int64_t)other->pos[0] + other->pos[1] + other->pos[2] + known[other->slot].said;
    }
    sink = sum;
    return frame.others;
}

int main(void) {
    const char *wanted = getenv("PROBE_FRAMES");
    CHECK(wanted != NULL);
    size_t frames = WARM_UP_FRAMES + strtoul(wanted, NULL, 10), timed = 0;
    uint64_t *times = calloc(frames, sizeof *times), start = now_ns();
    zw_client client;
    CHECK(times != NULL);
    OK(probe_open(&client));
    OK(log_in(client, "PROBE_TOKEN_A"));
    for (; timed < frames; sleep_ms(16)) {
        uint64_t before = now_ns();
        if (run_frame(client, before / 1000) >= CROWD) {
            times[timed++] = now_ns() - before;
        } else {
            CHECK(before - start < PATIENCE_S * UINT64_C(1000000000));
        }
    }
    for (size_t at = WARM_UP_FRAMES; at < frames; at++) printf("frame %" PRIu64 "\n", times[at]);
    free(times);
    OK(zw_free(client));
    return 0;
}
