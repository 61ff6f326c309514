//! Gives each deferred reply to the command that waits for it: a client's, or the backend's.

use zoneweave_proto::Letter;
use zoneweave_proto::failed_command::Failure;

use super::{ResidentDeps, ResidentTable};
use crate::zone::sessions::{expected_link, give_deferred_reply};
use crate::{Count, records};

/// A reply for which no command waits is dropped. Its command was answered or given up, or its player has
/// logged in anew.
pub fn apply_replies(replies: Vec<Letter>, table: &mut ResidentTable, deps: &mut ResidentDeps<'_>) {
    for Letter { to, mail: saved, reply_ticket, .. } in replies {
        let id = records::id_from_proto(to);
        if let Some(player_id) = id.player()
            && let Some(cursor) = table.player_mut(player_id).map(|player| player.cursor_mut())
            && cursor.deferred.iter().any(|deferred| deferred.ticket == reply_ticket)
        {
            let link = expected_link(cursor, deps.cx).ok_or(Failure::ReplyIncompatible);
            let reply = link.and_then(|link| deps.world.reply_to_wire(&saved, link));
            deps.cx.counts.add(Count::TooLarge, (reply == Err(Failure::ReplyTooLarge)).into());
            if let Some(number) = give_deferred_reply(cursor, reply_ticket, reply)
                && let Some(session) = deps.sessions.get_mut(player_id)
            {
                session.commands_mut().queue_replies_from(number, cursor, deps.journal);
            }
        } else if !table.give_backend_reply(id, reply_ticket, saved) {
            continue;
        }
        deps.world.mark_dirty(id);
        deps.journal.request_commit();
    }
}
