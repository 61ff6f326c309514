#ifndef SCRIPT_H
#define SCRIPT_H

#include "check.h"

enum { MAX_EVENTS = 1024, MAX_OTHERS = 4, PATIENCE_S = 30 };

/* A client, as a game would keep it: each state is decoded only when its revision changes. */
typedef struct Player {
    zw_client client;
    zw_frame frame;
    zw_entity others[MAX_OTHERS];
    uint32_t revisions[MAX_OTHERS];
    probe_Public publics[MAX_OTHERS];
    probe_Public own;
    probe_Private secret;
    probe_Predicted predicted;
    /* Every event so far, and whether the script has used it. */
    probe_ClientEvent events[MAX_EVENTS];
    bool is_used[MAX_EVENTS];
    size_t event_count;
} Player;

extern Player a, b;
/* It is never reset, so that decoded values last. */
extern zw_arena arena;

/* Sleeps for a moment, and polls each player that has a client. */
void step(void);
/* Uses the oldest event with this tag, or gives null. */
const probe_ClientEvent *take(Player *player, uint32_t tag);
const probe_ClientEvent *await(Player *player, uint32_t tag);
const probe_Reply *await_reply(Player *player, uint64_t command);
uint64_t send_command(Player *player, probe_Command command);

#define UNTIL(condition)                                                             \
    for (uint64_t end = now_ns() + PATIENCE_S * UINT64_C(1000000000); !(condition);) \
    check(now_ns() < end, #condition, __FILE__, __LINE__), step()

probe_Shapes sample(void);
void try_bad_input(void);

#endif
