/* Polls the script's two clients, and keeps what they give. */
#include "script.h"

static uint8_t memory[1 << 20];

Player a, b;
zw_arena arena = {memory, sizeof memory, 0};

static void poll_player(Player *player) {
    zw_client client = player->client;
    zw_frame before = player->frame, *frame = &player->frame;
    OK(zw_poll(client, now_ns() / 1000, frame, player->others, MAX_OTHERS));
    for (uint32_t at = 0; at < frame->events; at++) {
        CHECK(player->event_count < MAX_EVENTS);
        OK(probe_next_event(client, &arena, &player->events[player->event_count++]));
    }
    probe_ClientEvent none;
    GIVES(ZW_NONE, probe_next_event(client, &arena, &none));
    for (uint32_t at = 0; at < frame->others; at++) {
        const zw_entity *other = &player->others[at];
        CHECK(other->slot < MAX_OTHERS && other->revision != 0);
        if (player->revisions[other->slot] == other->revision) continue;
        player->revisions[other->slot] = other->revision;
        OK(probe_public(client, other->id, &arena, &player->publics[other->slot]));
    }
    if (frame->me.revision == 0) return;
    if (frame->me.revision != before.me.revision) {
        OK(probe_public(client, frame->me.id, &arena, &player->own));
    }
    if (frame->private_revision != before.private_revision) {
        OK(probe_private(client, &arena, &player->secret));
    }
    if (frame->predicted_revision != before.predicted_revision) {
        OK(probe_predicted(client, NULL, &player->predicted));
    }
}

void step(void) {
    sleep_ms(4);
    if (a.client) poll_player(&a);
    if (b.client) poll_player(&b);
}

const probe_ClientEvent *take(Player *player, uint32_t tag) {
    for (size_t at = 0; at < player->event_count; at++) {
        if (player->is_used[at] || player->events[at].tag != tag) continue;
        player->is_used[at] = true;
        return &player->events[at];
    }
    return NULL;
}

const probe_ClientEvent *await(Player *player, uint32_t tag) {
    const probe_ClientEvent *event;
    UNTIL((event = take(player, tag)) != NULL);
    return event;
}

const probe_Reply *await_reply(Player *player, uint64_t command) {
    const probe_ClientEvent *event = await(player, probe_ClientEvent_Reply);
    CHECK(event->as.reply.command == command);
    return &event->as.reply.reply;
}

uint64_t send_command(Player *player, probe_Command command) {
    uint64_t id;
    OK(probe_command(player->client, &command, &id));
    return id;
}
