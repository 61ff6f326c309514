//! Clients' subscriptions to named entities, and their queries.
