// What server and client agree on: a map of players, filtered by each client's view.

import { schema, t } from "@colyseus/schema";

export const Avatar = schema(
  {
    x: t.int32(),
    y: t.int32(),
    vx: t.int16(),
    vy: t.int16(),
    facing: t.uint8(),
    hp: t.uint8(),
    action: t.uint8(),
  },
  "Avatar",
);

/** The keys of `avatars` are the players' places in the trace. */
export const State = schema({ avatars: t.map(Avatar).view() }, "State");
