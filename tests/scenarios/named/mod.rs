//! Named entities: their mail, their rest and their timers, replies that wait, and presence.
