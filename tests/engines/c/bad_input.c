/* Bad input gives an error, loses nothing, and leaves A playing. */
#include "script.h"

static uint8_t bytes[64];
static size_t len;
static uint64_t id;

/* Calls every function that has a client with valid arguments. */
static void expect_bad_handle(zw_client client) {
    zw_frame frame;
    int32_t pos[3];
    const zw_status statuses[] = {
        zw_free(client),
        zw_error(client, bytes, sizeof bytes, &len),
        zw_connect(client, bytes, 1),
        zw_set_token(client, bytes, 4),
        zw_leave(client),
        zw_set_input(client, bytes, 3),
        zw_press(client, bytes, 3),
        zw_poll(client, 0, &frame, NULL, 0),
        zw_others(client, NULL, 0, &len),
        zw_next_event(client, bytes, sizeof bytes, &len),
        zw_peek_event(client, bytes, sizeof bytes, &len),
        zw_public(client, 0, 1, bytes, sizeof bytes, &len),
        zw_private(client, bytes, sizeof bytes, &len),
        zw_predicted(client, bytes, sizeof bytes, &len),
        zw_world(client, bytes, sizeof bytes, &len),
        zw_stats(client, bytes, sizeof bytes, &len),
        zw_lookup(client, 0, NULL, 0, bytes, sizeof bytes, &len),
        zw_command(client, bytes, 4, &id),
        zw_query(client, bytes, 8, bytes, 4, &id),
        zw_subscribe(client, bytes, 8),
        zw_unsubscribe(client, bytes, 8),
        zw_named(client, bytes, 8, bytes, sizeof bytes, &len),
        zw_raw_position(client, 0, 1, 0, pos),
        zw_impair(client, bytes, 4),
        zw_cut(client, 1),
    };
    for (size_t at = 0; at < sizeof statuses / sizeof *statuses; at++) GIVES(ZW_BAD_HANDLE, statuses[at]);
}

static void bad_handles(void) {
    zw_client freed, next;
    OK(probe_open(&freed));
    OK(zw_free(freed));
    OK(probe_open(&next));
    CHECK(next != freed);
    expect_bad_handle(0);
    expect_bad_handle(freed);
    expect_bad_handle(UINT64_MAX);
    OK(zw_free(next));

    GIVES(ZW_STALE_BINDINGS, zw_open(PROBE_STAMP + 1, &next));
    CHECK(next == 0 && strstr(zw_status_text(ZW_STALE_BINDINGS), "`bindings`") != NULL);
    CHECK(zw_status_text(1234) != NULL);
}

static void calls_out_of_turn(void) {
    zw_client client;
    zw_frame frame;
    probe_Vec3 start;
    OK(probe_open(&client));
    OK(zw_poll(client, 0, &frame, NULL, 0));
    CHECK(frame.phase == ZW_DISCONNECTED && frame.me.revision == 0 && frame.world_revision == 0);
    GIVES(ZW_NONE, probe_lookup_start(client, NULL, &start));
    GIVES(ZW_REFUSED, probe_command(client, &(probe_Command){0}, &id));
    GIVES(ZW_REFUSED, probe_connect(client, &(probe_Options){0}));
    OK(zw_free(client));
    GIVES(ZW_REFUSED, log_in(a.client, "PROBE_TOKEN_A"));
}

static void null_pointers(void) {
    zw_frame frame;
    GIVES(ZW_NULL, probe_open(NULL));
    GIVES(ZW_NULL, zw_poll(a.client, 0, NULL, NULL, 0));
    GIVES(ZW_NULL, zw_poll(a.client, 0, &frame, NULL, 1));
    GIVES(ZW_NULL, zw_others(a.client, a.others, MAX_OTHERS, NULL));
    GIVES(ZW_NULL, zw_set_input(a.client, NULL, 3));
    GIVES(ZW_NULL, zw_world(a.client, NULL, 1, &len));
    GIVES(ZW_NULL, zw_world(a.client, bytes, sizeof bytes, NULL));
    GIVES(ZW_NULL, zw_raw_position(a.client, 0, 1, 0, NULL));
    GIVES(ZW_NULL, probe_set_input(a.client, NULL));
    GIVES(ZW_NULL, probe_world(a.client, &arena, NULL));
    GIVES(ZW_NULL, probe_set_token(a.client, (zw_string){NULL, 1}));
    /* If this were sent, the script's later count would be wrong. */
    GIVES(ZW_NULL, probe_command(a.client, &(probe_Command){.tag = probe_Command_Say}, NULL));
}

static void bad_values(void) {
    static char long_text[5000];
    memset(long_text, 'x', sizeof long_text);
    zw_frame frame;
    int32_t pos[3];
    GIVES(ZW_BAD_VALUE, probe_command(a.client, &(probe_Command){probe_Command_Say, {.say = {"\xff\xc0", 2}}}, &id));
    GIVES(ZW_BAD_VALUE, probe_command(a.client, &(probe_Command){.tag = 99}, &id));
    GIVES(ZW_REFUSED, probe_command(a.client, &(probe_Command){probe_Command_Say, {.say = {long_text, sizeof long_text}}}, &id));
    GIVES(ZW_REFUSED, probe_subscribe(a.client, &(probe_Name){zw_text("no kind"), zw_text("x")}));
    GIVES(ZW_REFUSED, probe_impair(a.client, zw_text("rtt=soon")));
    GIVES(ZW_BAD_VALUE, zw_set_input(a.client, (const uint8_t *)"\0\0", 2));
    GIVES(ZW_BAD_VALUE, zw_set_input(a.client, (const uint8_t *)"\0\0\0", 4));
    GIVES(ZW_BAD_VALUE, zw_press(a.client, (const uint8_t *)"\0\0\2", 3));
    GIVES(ZW_BAD_VALUE, zw_set_token(a.client, (const uint8_t *)"\xff\xff\xff\xff", 4));
    GIVES(ZW_BAD_VALUE, zw_set_input(a.client, bytes, SIZE_MAX));
    GIVES(ZW_BAD_VALUE, zw_poll(a.client, UINT64_MAX, &frame, NULL, 0));
    GIVES(ZW_BAD_VALUE, zw_raw_position(a.client, 0, 1, 2, pos));
    GIVES(ZW_REFUSED, zw_lookup(a.client, 1000, NULL, 0, bytes, sizeof bytes, &len));
    GIVES(ZW_NONE, zw_public(a.client, UINT64_C(1) << 32, 1, bytes, sizeof bytes, &len));
}

static void bad_shapes(void) {
    bool is_same;
    probe_Shapes shapes = sample();
    shapes.letter = 0xd800;
    GIVES(ZW_BAD_VALUE, probe_lookup_is_sample(a.client, &shapes, NULL, &is_same));
    shapes = sample();
    shapes.color = 3;
    GIVES(ZW_BAD_VALUE, probe_lookup_is_sample(a.client, &shapes, NULL, &is_same));
    shapes = sample();
    shapes.chain.next.value = &shapes.chain;
    GIVES(ZW_BAD_VALUE, probe_lookup_is_sample(a.client, &shapes, NULL, &is_same));
    shapes = sample();
    shapes.bytes.items = NULL;
    GIVES(ZW_NULL, probe_lookup_is_sample(a.client, &shapes, NULL, &is_same));

    /* A large value takes the heap both ways. */
    static const uint8_t many[3000];
    zw_string text;
    shapes.bytes = (probe_list_u8){many, sizeof many};
    OK(probe_lookup_is_sample(a.client, &shapes, NULL, &is_same));
    OK(probe_lookup_describe(a.client, &shapes, &arena, &text));
    CHECK(!is_same && text.len > 3 * sizeof many && strlen(text.bytes) == text.len);
}

static void short_buffers(void) {
    zw_frame frame;
    UNTIL(a.frame.others == 1);
    GIVES(ZW_SHORT_BUFFER, zw_poll(a.client, now_ns() / 1000, &frame, NULL, 0));
    OK(zw_others(a.client, a.others, frame.others, &len));
    CHECK(frame.others == 1 && len == 1 && a.others[0].id.low == UINT64_MAX);

    /* Each arena is an allocation of its exact size, so that the sanitizer sees a write past its end. */
    zw_status status = ZW_SHORT_BUFFER;
    for (size_t size = 1; status != ZW_OK; size++) {
        probe_Shapes shapes;
        zw_arena small = {malloc(size), size, 0};
        status = probe_lookup_sample(a.client, &small, &shapes);
        CHECK(status == ZW_OK ? small.used == size : status == ZW_SHORT_BUFFER && small.used == 0);
        free(small.bytes);
    }

    /* Poll A until its next event is the echo, which alone is too large for `bytes`. */
    probe_ClientEvent event;
    uint64_t command = send_command(&a, (probe_Command){probe_Command_Echo, {.echo = sample()}});
    for (uint64_t start = now_ns();; sleep_ms(4)) {
        CHECK(now_ns() - start < PATIENCE_S * UINT64_C(1000000000));
        OK(zw_poll(a.client, now_ns() / 1000, &frame, a.others, MAX_OTHERS));
        if (zw_next_event(a.client, bytes, sizeof bytes, &len) == ZW_SHORT_BUFFER) break;
    }
    CHECK(len > sizeof bytes);
    GIVES(ZW_SHORT_BUFFER, probe_next_event(a.client, NULL, &event));
    OK(probe_next_event(a.client, &arena, &event));
    CHECK(event.tag == probe_ClientEvent_Reply && event.as.reply.command == command);
}

void try_bad_input(void) {
    bad_handles();
    calls_out_of_turn();
    null_pointers();
    bad_values();
    bad_shapes();
    short_buffers();
}
