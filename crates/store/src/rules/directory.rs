//! The directory, logins and bans.

use bytes::Bytes;
use zoneweave::{PlayerId, ZoneId};

use super::{Result, Rules};
use crate::table::*;
use crate::{Account, Admission, Place, Response, TICKET_LIFE_MS, Ticket};

impl<T: Table> Rules<'_, T> {
    pub(super) fn login(
        &mut self,
        player: PlayerId,
        home: ZoneId,
        ticket: Ticket,
        issued_us: u64,
    ) -> Result<Response> {
        if let Some(until_unix_ms) = self.banned_until(player)? {
            return Ok(Response::Banned { until_unix_ms });
        }
        let key = player_key(LOGINS, player);
        let ([last, last_login, _], kept) = self.table.read_row(&key)?.unwrap_or_default();
        let last_issued = kept.get(ticket.len()..).and_then(|bytes| bytes.try_into().ok());
        if issued_us < last_issued.map_or(0, u64::from_be_bytes) {
            return Ok(Response::Admitted(None));
        }
        let session = last.saturating_add(1);
        let login = if kept.starts_with(&ticket) { last_login } else { session };
        let place = self.locate(player)?.unwrap_or(Place { zone: home, moves: 0 });
        self.write_place(player, place)?;
        let tail = [&ticket[..], &issued_us.to_be_bytes()].concat();
        self.table.write_row(key, &[session, login, self.now_us], &tail)?;
        Ok(Response::Admitted(Some(Admission { place, session, login })))
    }

    pub(super) fn resume(&mut self, player: PlayerId, ticket: Ticket) -> Result<Response> {
        let key = player_key(LOGINS, player);
        let (Some(([last, login, used_us], kept)), Some(place)) =
            (self.table.read_row(&key)?, self.locate(player)?)
        else {
            return Ok(Response::Admitted(None));
        };
        if !kept.starts_with(&ticket)
            || self.now_us.saturating_sub(used_us) >= TICKET_LIFE_MS * 1000
        {
            return Ok(Response::Admitted(None));
        }
        if let Some(until_unix_ms) = self.banned_until(player)? {
            return Ok(Response::Banned { until_unix_ms });
        }
        let session = last.saturating_add(1);
        self.table.write_row(key, &[session, login, self.now_us], &kept)?;
        Ok(Response::Admitted(Some(Admission { place, session, login })))
    }

    pub(super) fn locate(&self, player: PlayerId) -> Result<Option<Place>> {
        self.table.read(&player_key(PLACES, player))?.map(decode_place).transpose()
    }

    pub(super) fn place(&mut self, player: PlayerId, place: Place) -> Result<()> {
        if self.locate(player)?.is_none_or(|stored| stored.moves < place.moves) {
            self.write_place(player, place)?;
        }
        Ok(())
    }

    fn write_place(&mut self, player: PlayerId, place: Place) -> Result<()> {
        self.table.write_row(player_key(PLACES, player), &[place.zone.0.into(), place.moves], &[])
    }

    pub(super) fn directory(&self) -> Result<Vec<(PlayerId, Place)>> {
        let entry = |(id, row): (Vec<u8>, Bytes)| Ok((decode_player(id)?, decode_place(row)?));
        self.table.scan(PLACES)?.into_iter().map(entry).collect()
    }

    pub(super) fn account(&self, player: PlayerId) -> Result<Account> {
        let login = self.table.read_row(&player_key(LOGINS, player))?;
        let session = login.map_or(0, |([session], _)| session);
        let (place, banned_until_unix_ms) = (self.locate(player)?, self.banned_until(player)?);
        Ok(Account { place, session, banned_until_unix_ms })
    }

    fn banned_until(&self, player: PlayerId) -> Result<Option<u64>> {
        let row = self.table.read(&player_key(BANS, player))?;
        row.map_or(Ok(None), |row| decode_ban(row, self.now_us))
    }

    pub(super) fn ban(
        &mut self,
        player: PlayerId,
        until_unix_ms: u64,
        issued_us: u64,
    ) -> Result<()> {
        let key = player_key(BANS, player);
        if self
            .table
            .read_row(&key)?
            .is_none_or(|([_, last_issued_us], _)| last_issued_us <= issued_us)
        {
            self.table.write_row(key, &[until_unix_ms, issued_us], &[])?;
        }
        Ok(())
    }
}

/// The end of a ban, if it is in force.
pub(super) fn decode_ban(row: Bytes, now_us: u64) -> Result<Option<u64>> {
    let ([until_unix_ms], _) = decode_row(row)?;
    Ok((until_unix_ms > now_us / 1000).then_some(until_unix_ms))
}

pub(super) fn decode_player(id: Vec<u8>) -> Result<PlayerId> {
    let id = id.try_into().map_err(|_| damaged("a player id is not eight bytes"))?;
    Ok(PlayerId(u64::from_be_bytes(id)))
}

pub(super) fn decode_place(row: Bytes) -> Result<Place> {
    let ([zone, moves], _) = decode_row(row)?;
    let zone = zone.try_into().map_err(|_| damaged("a zone id is out of range"))?;
    Ok(Place { zone: ZoneId(zone), moves })
}
