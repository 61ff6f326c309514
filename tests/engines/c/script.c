/* The script of tests/engines/README.md, in C. */
#include "script.h"

static const probe_Name NEWS = {{"board", 5}, {"news", 4}};
static const probe_Command READ = {.tag = probe_Command_Read};

static const char *word(bool value) {
    return value ? "true" : "false";
}

static uint64_t say(const char *text) {
    return send_command(&a, (probe_Command){probe_Command_Say, {.say = zw_text(text)}});
}

static void post(const char *text) {
    probe_Command command = {probe_Command_Post, {.post = {NEWS.key, zw_text(text)}}};
    CHECK(await_reply(&a, send_command(&a, command))->tag == probe_Reply_Done);
}

static uint32_t count(const probe_Reply *reply) {
    CHECK(reply->tag == probe_Reply_Count);
    return reply->as.count;
}

static void join(void) {
    OK(probe_open(&a.client));
    OK(probe_open(&b.client));
    OK(log_in(a.client, "PROBE_TOKEN_A"));
    OK(log_in(b.client, "PROBE_TOKEN_B"));
    await(&a, probe_ClientEvent_Joined);
    await(&b, probe_ClientEvent_Joined);
    UNTIL(a.frame.phase == ZW_PLAYING && b.frame.phase == ZW_PLAYING);
    printf("> joined %" PRIu64 " %" PRIu64 "\n", a.frame.me.id.low, b.frame.me.id.low);

    zw_id entered = await(&a, probe_ClientEvent_Entered)->as.entered.entity;
    CHECK(a.frame.others == 1 && entered.high == 0 && entered.low == a.others[0].id.low);
    printf("> sees %" PRIu64 " %s\n", entered.low, a.publics[a.others[0].slot].name.bytes);
}

static void read_map(void) {
    probe_World world;
    CHECK(a.frame.world_revision != 0);
    OK(probe_world(a.client, NULL, &world));
    printf("> world %" PRIu64 " %" PRId32 " %" PRIu32 "\n", world.seed, world.zone_size_mm, world.tick_rate_hz);

    int64_t sum;
    probe_Vec3 start;
    OK(probe_lookup_add(a.client, &(probe_Sum){INT32_MAX, 1}, NULL, &sum));
    OK(probe_lookup_start(a.client, NULL, &start));
    OK(probe_lookup_poll(a.client));
    printf("> lookup %" PRId64 " %" PRId32 "\n", sum, start.x);
}

static void speak(void) {
    UNTIL(b.frame.others == 1);
    printf("> reply %" PRIu32 "\n", count(await_reply(&a, say("héllo"))));

    const probe_ClientEvent *heard = await(&b, probe_ClientEvent_Event);
    const probe_Event *event = &heard->as.event.event;
    CHECK(event->tag == probe_Event_Said);
    printf("> event %" PRIu64 " %s\n", heard->as.event.entity.low, event->as.said.text.bytes);

    const probe_Public *seen = &b.publics[b.others[0].slot];
    UNTIL(seen->said == 1 && a.own.said == 1 && a.secret.last_said.is_some);
    printf("> state %" PRIu32 " %s\n", seen->said, a.secret.last_said.value.bytes);
}

static void move(void) {
    OK(probe_press(a.client, &(probe_Input){.jump = true}));
    UNTIL(a.predicted.jumps == 1);
    uint64_t pressed_ns = now_ns();
    UNTIL(now_ns() - pressed_ns > 300000000);
    printf("> pressed %" PRIu32 "\n", a.predicted.jumps);

    uint32_t revision = a.frame.me.revision;
    OK(probe_set_input(a.client, &(probe_Input){.east = 1}));
    probe_ZoneId zone = await(&a, probe_ClientEvent_Handoff)->as.handoff.zone;
    UNTIL(b.frame.others == 1 && b.others[0].pos[0] > 259000);
    OK(probe_set_input(a.client, &(probe_Input){0}));
    CHECK(a.frame.me.pos[0] > 256000 && a.frame.me.revision == revision);
    int32_t raw[3];
    OK(zw_raw_position(b.client, 0, a.frame.me.id.low, 0, raw));
    CHECK(raw[0] > 256000 && raw[1] == b.others[0].pos[1]);
    printf("> crossed %" PRIu32 "\n", zone);
}

static void follow_a_board(void) {
    post("first");
    const probe_ClientEvent *answer = NULL;
    uint64_t query;
    OK(probe_query(b.client, &NEWS, &READ, &query));
    UNTIL((answer = take(&b, probe_ClientEvent_Answer)) != NULL ||
          (take(&b, probe_ClientEvent_QueryFailed) && probe_query(b.client, &NEWS, &READ, &query) != ZW_OK));
    CHECK(answer && answer->as.answer.query == query);
    printf("> answer %" PRIu32 "\n", count(&answer->as.answer.reply));

    probe_Public board;
    OK(probe_subscribe(b.client, &NEWS));
    await(&b, probe_ClientEvent_Subscribed);
    OK(probe_named(b.client, &NEWS, &arena, &board));
    printf("> subscribed %s %" PRIu32 "\n", board.name.bytes, board.said);

    post("second");
    const probe_Event *event = &await(&b, probe_ClientEvent_Published)->as.published.event;
    CHECK(event->tag == probe_Event_Posted);
    UNTIL(probe_named(b.client, &NEWS, &arena, &board) == ZW_OK && board.said == 2);
    OK(probe_unsubscribe(b.client, &NEWS));
    GIVES(ZW_NONE, probe_named(b.client, &NEWS, &arena, &board));
    printf("> published %" PRIu64 " %s %" PRIu32 "\n", event->as.posted.by.low, event->as.posted.text.bytes, board.said);
}

static void echo_shapes(void) {
    bool is_same;
    const probe_Reply *reply = await_reply(&a, send_command(&a, (probe_Command){probe_Command_Echo, {.echo = sample()}}));
    CHECK(reply->tag == probe_Reply_Echo);
    OK(probe_lookup_is_sample(a.client, &reply->as.echo.shapes, NULL, &is_same));
    printf("> shapes %s %s\n", word(reply->as.echo.is_sample), word(is_same));

    probe_Awkward awkward;
    OK(probe_lookup_awkward(a.client, &arena, &awkward));
    CHECK(awkward.class_ == 1 && awkward.errno_ == 13 && awkward.a_b_ == 24);
    OK(probe_lookup_is_awkward(a.client, &awkward, NULL, &is_same));
    printf("> awkward %s\n", word(is_same));
}

/* What B draws of an entity, or zeros. */
static zw_entity drawn_by_b(zw_id id) {
    for (uint32_t at = 0; at < b.frame.others; at++) {
        if (b.others[at].id.high == id.high && b.others[at].id.low == id.low) return b.others[at];
    }
    return (zw_entity){0};
}

static void ride(void) {
    await_reply(&a, send_command(&a, (probe_Command){.tag = probe_Command_Embark}));
    UNTIL(drawn_by_b(a.frame.me.id).carrier.high != 0 && a.frame.me.carrier.high != 0);
    zw_entity rider = drawn_by_b(a.frame.me.id);
    CHECK(rider.carrier.high == a.frame.me.carrier.high && rider.carrier.low == a.frame.me.carrier.low);
    printf("> rides %" PRId32 " %" PRId32 " %" PRId32 " %" PRIu32 "\n", rider.local_pos[0], rider.local_pos[1],
           rider.local_pos[2], drawn_by_b(rider.carrier).yaw);
    await_reply(&a, send_command(&a, (probe_Command){.tag = probe_Command_Disembark}));
    UNTIL(a.frame.me.carrier.high == 0 && a.frame.others == 1 && b.frame.others == 1);
}

static void resume(void) {
    OK(zw_cut(a.client, 1500));
    uint64_t command = say("again");
    UNTIL(a.frame.phase == ZW_RECONNECTING);
    UNTIL(take(&a, probe_ClientEvent_Resumed) || take(&a, probe_ClientEvent_Resynced));
    printf("> resumed %" PRIu32 "\n", count(await_reply(&a, command)));
}

static void report_mismatches(void) {
    probe_Stats of_a, of_b;
    OK(probe_stats(a.client, NULL, &of_a));
    OK(probe_stats(b.client, NULL, &of_b));
    CHECK(of_a.handoffs > 0 && of_a.bytes_down > 0);
    printf("> mismatches %" PRIu64 " %" PRIu64 "\n", of_a.hash_mismatches, of_b.hash_mismatches);
}

static void survive_a_panic(void) {
    uint8_t nothing, text[256] = {0};
    size_t len;
    GIVES(ZW_PANIC, probe_lookup_boom(b.client, NULL, &nothing));
    GIVES(ZW_PANIC, zw_poll(b.client, now_ns() / 1000, &b.frame, b.others, MAX_OTHERS));
    GIVES(ZW_NULL, zw_poll(b.client, 0, NULL, NULL, 0));
    OK(zw_error(b.client, text, sizeof text - 1, &len));
    CHECK(strstr((const char *)text, "the probe went boom") != NULL);
    OK(zw_free(b.client));
    b.client = 0;
    printf("> panic %" PRIu32 "\n", count(await_reply(&a, send_command(&a, READ))));
}

/* B's content reaches the game's `load`, and the error of that comes back. */
static void fail_to_load(void) {
    probe_entry_string_string setting = {zw_text("refuse_with"), zw_text("why.txt")};
    probe_entry_string_list_u8 file = {setting.value, {(const uint8_t *)"no map today", 12}};
    probe_Options content = {.content_files = {&file, 1}, .settings = {&setting, 1}};
    OK(log_in_with(b.client, "PROBE_TOKEN_B", content));
    const probe_Disconnect *why = &await(&b, probe_ClientEvent_Disconnected)->as.disconnected.why;
    CHECK(strcmp(why->reason.bytes, "map_mismatch") == 0 && strstr(why->message.bytes, "no map today"));
}

static void leave_and_come_back(void) {
    OK(zw_leave(a.client));
    const char *reason = await(&a, probe_ClientEvent_Disconnected)->as.disconnected.why.reason.bytes;
    CHECK(a.frame.phase == ZW_DISCONNECTED);
    printf("> left %s\n", reason);

    /* The old connection's entities leave, and one that comes back to its slot is read again. */
    while (take(&a, probe_ClientEvent_Left)) continue;
    uint32_t others = a.frame.others, revision = a.revisions[0];
    OK(log_in(a.client, "PROBE_TOKEN_A"));
    await(&a, probe_ClientEvent_Joined);
    CHECK((take(&a, probe_ClientEvent_Left) != NULL) == (others > 0));
    OK(probe_open(&b.client));
    fail_to_load();
    OK(log_in(b.client, "PROBE_TOKEN_B"));
    UNTIL(a.frame.others == 1 && a.revisions[0] != revision);
    OK(zw_free(a.client));
    OK(zw_free(b.client));
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    join();
    read_map();
    speak();
    move();
    follow_a_board();
    echo_shapes();
    ride();
    resume();
    try_bad_input();
    UNTIL(a.frame.phase == ZW_PLAYING);
    puts("> refused");
    report_mismatches();
    survive_a_panic();
    leave_and_come_back();
    return 0;
}
