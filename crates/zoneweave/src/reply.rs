//! Replies that wait for mail.

use crate::{EntityId, Game, State, Zone};

/// Says which command a reply is for. It can go in mail and in state, to whichever entity will answer.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias("correlation id", "pending reply"))]
pub struct ReplyTo {
    pub(crate) entity: EntityId,
    /// Tells the entity's commands apart. No command has 0.
    pub(crate) ticket: u64,
}

impl<G: Game> Zone<'_, G> {
    /// The command that this hook is carrying out. In any other hook it is no command's.
    pub fn reply_to(&self) -> ReplyTo {
        ReplyTo { entity: self.context.viewpoint.me, ticket: self.context.reply_ticket }
    }

    /// Has this command's reply wait for [`reply`](Zone::reply). Call it last and return what it gives,
    /// which is never sent. A refusal that returns earlier is then answered at once.
    ///
    /// ```
    /// # use zoneweave::{Game, Name, ReplyTo, SendError, Zone};
    /// # fn claim<G>(zone: &mut Zone<'_, G>, name: &Name) -> Result<(), SendError>
    /// # where G: Game<Mail = ReplyTo, Reply = Result<(), SendError>> {
    /// zone.send_named(name, zone.reply_to())?;
    /// zone.defer_reply()
    /// # }
    /// ```
    ///
    /// The player's later commands still run, but replies keep their order, so theirs wait too. After 30 s
    /// the client is told that the command is unanswered. So answer anything slower with an event.
    #[must_use = "return it from the hook"]
    pub fn defer_reply(&mut self) -> G::Reply {
        self.host.defer_reply();
        State::zero()
    }

    /// Answers a command whose reply was [deferred](Zone::defer_reply), from the hook of any entity.
    /// The answer is given once this hook's effects are stored. Only the first answer counts.
    /// It counts against the same limit as a [`post`](Zone::post).
    ///
    /// If the command changes its own entity too, send that entity mail and let its hook reply. The change
    /// is then stored before the client has the answer.
    pub fn reply(&mut self, to: ReplyTo, reply: G::Reply) {
        if to.ticket != 0 {
            self.host.reply(to.entity, to.ticket, reply);
        }
    }
}
