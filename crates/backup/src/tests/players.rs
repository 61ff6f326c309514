//! One player at a time.

use zoneweave::Vec3;
use zoneweave::internal::Epoch;
use zoneweave_cluster::{RECORD_FORMAT, WorldSpec};
use zoneweave_proto::{AccountState, EntityRecord, Gift, IdempotencyRecord};
use zoneweave_store::Place;

use super::files::forged;
use super::*;
use crate::{Existing, ImportedPlayer, export_player, import_player};

fn spec() -> WorldSpec {
    decode(WORLD).unwrap().spec
}

fn body(player: u64, state: &'static str) -> EntityRecord {
    let id = records::id_to_proto(PlayerId(player).into());
    EntityRecord { id, state: state.into(), save_version: 2, ..EntityRecord::default() }
}

fn file_of(body: EntityRecord, resting: bool) -> Vec<u8> {
    forged(PLAYER, |items| {
        let Item::Player(player) = &mut items[0] else { panic!() };
        player.record_format = RECORD_FORMAT;
        (player.body, player.resting) = (body, resting);
    })
}

impl Memory {
    async fn export_player(&self, player: u64) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        export_player(self, (BUILD, &spec()), PlayerId(player), &mut file).await?;
        Ok(file)
    }

    /// Imports a player who stands in the zone of this column.
    async fn import_player(
        &self,
        file: &[u8],
        existing: Existing,
        column: i32,
    ) -> Result<ImportedPlayer> {
        let open = |body: &EntityRecord| match body.save_version {
            2 => Ok(Vec3::new(column * 64_000, 0, 0)),
            _ => Err("too new".to_owned()),
        };
        import_player(self, (BUILD, &spec()), (&check(file, BUILD)?, existing), open).await
    }

    /// Every body that a zone holds for a player.
    async fn bodies(&self, player: u64) -> Vec<Kind> {
        let id = body(player, "").id;
        let body = |item| {
            let Item::Record(record) = item else { return None };
            records::decode(&record.value).ok().filter(|kind| match kind {
                Kind::Entity(body) | Kind::Resting(body) | Kind::Quarantined(body) => body.id == id,
                _ => false,
            })
        };
        items(&self.export().await.unwrap()).into_iter().filter_map(body).collect()
    }

    /// The second zone takes in player 2, and the directory has yet to hear of it.
    fn deliver(&self) {
        let arrived = EntityRecord { moves: 1, session: 9, ..body(2, "arrived") };
        self.write(1, vec![(Key::Entity(PlayerId(2).into()), Some(Kind::Entity(arrived)))]);
    }
}

#[tokio::test]
async fn a_player_is_exported_from_wherever_they_are_while_the_world_runs() {
    let store = Memory::with_world().await;
    store.start_node();
    let exported = async |player| items(&store.export_player(player).await.unwrap());
    assert!(exported(1).await == items(&file_of(body(1, "one"), false)));
    assert!(exported(2).await == items(&file_of(body(2, "two"), false)));
    let relabelled = forged(PLAYER, |items| {
        let Item::Player(player) = &mut items[0] else { panic!() };
        player.record_format = RECORD_FORMAT;
    });
    assert!(exported(3).await == items(&relabelled));
    store.deliver();
    assert!(exported(2).await == items(&file_of(body(2, "arrived"), false)));
    store.refuses("no player 4", store.export_player(4)).await;

    let file = store.export_player(1).await.unwrap();
    assert_eq!((spec().salt, decode(&file[..]).unwrap().spec.salt), (99, 0));
}

#[tokio::test]
async fn a_new_player_gets_one_body_in_a_saved_zone_wherever_the_import_stops() {
    let record =
        IdempotencyRecord { key: "gift".into(), made_us: 1, ..IdempotencyRecord::default() };
    let file = file_of(EntityRecord { idempotency_records: vec![record], ..body(4, "four") }, true);
    for (column, zone) in [(1, ZoneId(1)), (2, ZoneId(0))] {
        for requests in 0.. {
            let store = Memory::with_world().await;
            store.fail_after(requests);
            let first = store.import_player(&file, Existing::Refuse, column).await;
            store.hook(|_, _| None);
            if first.is_err() {
                assert_eq!(store.bodies(4).await, []);
                store.import_player(&file, Existing::Refuse, column).await.unwrap();
            }
            let [Kind::Resting(stored)] = &store.bodies(4).await[..] else { panic!() };
            let Response::NodeList(node_list) = store.ask(Request::NodeList) else { panic!() };
            assert_eq!((&stored.state[..], stored.moves), (&b"four"[..], 0));
            assert_eq!(stored.idempotency_records[0].made_us, node_list.clock_us);
            let place = store.ask(Request::Locate(PlayerId(4)));
            assert_eq!(place, Response::Located(Some(Place { zone, moves: 0 })));
            let born = store.ask(Request::ReadCold(zone, vec!["born:4".into()]));
            assert_eq!(born, Response::Records(vec![Some(records::encode(Kind::Born(4)))]));
            assert_eq!(store.ask(Request::ReadFence(ZoneId(2))), Response::Fence(Epoch(1), 0));
            if first.is_ok() {
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_replaced_player_has_one_body_and_keeps_their_moves_and_session() {
    let store = Memory::with_world().await;
    store.deliver();
    let kept = EntityRecord { moves: 1, session: 9, ..body(2, "older") };
    for (resting, record) in [(true, Kind::Resting(kept.clone())), (false, Kind::Entity(kept))] {
        let file = file_of(body(2, "older"), resting);
        let arrival = store.import_player(&file, Existing::Replace, 0).await.unwrap();
        assert_eq!(
            arrival,
            ImportedPlayer { player: PlayerId(2), zone: ZoneId(1), replaced: true }
        );
        assert_eq!(store.bodies(2).await, [record]);
    }
}

#[tokio::test]
async fn a_player_who_cannot_be_imported_changes_nothing() {
    let store = Memory::with_world().await;
    store.write(0, vec![(Key::Resting(PlayerId(3)), None)]);
    for (why, body, existing, column) in [
        ("has player 1 already", body(1, ""), Existing::Refuse, 0),
        ("has player 2 already", body(2, ""), Existing::Refuse, 0),
        ("between two zones", body(2, ""), Existing::Replace, 0),
        ("not where the directory leads", body(3, ""), Existing::Replace, 0),
        ("outside this world", body(4, ""), Existing::Refuse, 3),
        ("too new", EntityRecord { save_version: 3, ..body(4, "") }, Existing::Refuse, 0),
    ] {
        store.refuses(why, store.import_player(&file_of(body, true), existing, column)).await;
    }
    store.ask(Request::Acquire { zone: ZoneId(0), node: "silent".into(), lease_ms: 1000 });
    let file = file_of(body(1, ""), true);
    store.refuses("still holds zone", store.import_player(&file, Existing::Replace, 0)).await;
    store.start_node();
    store.refuses("is running", store.import_player(&file, Existing::Replace, 0)).await;
}

#[tokio::test]
async fn a_player_who_has_only_gifts_keeps_them_through_a_repair_and_an_import() {
    let (store, player) = (Memory::with_world().await, PlayerId(9));
    let gifts = vec![Gift { key: "welcome".into(), ..Gift::default() }];
    let account = Some(AccountState { gifts, ..AccountState::default() });
    let vacant = EntityRecord { vacant: true, account: account.clone(), ..body(9, "") };
    store.ask(Request::Place(player, Place { zone: ZoneId(0), moves: 0 }));
    store.write(0, vec![(Key::Resting(player), Some(Kind::Resting(vacant)))]);
    let is_born = || {
        store.ask(Request::ReadCold(ZoneId(0), vec![Key::Born(player).text()]))
            != Response::Records(vec![None])
    };
    store.ask(Request::SetHalt(Some("a test".into())));
    crate::repair(&store, (BUILD, &spec()), 7, |_| Ok(())).await.unwrap();
    assert!(!is_born());

    store.import_player(&file_of(body(9, "new"), true), Existing::Refuse, 0).await.unwrap();
    assert_eq!(store.bodies(9).await, [Kind::Resting(EntityRecord { account, ..body(9, "new") })]);
    assert!(is_born());
}

#[tokio::test]
async fn a_repair_does_not_bring_an_erased_player_back_from_the_mail() {
    let store = Memory::with_world().await;
    let account = Some(AccountState { erased: true, ..AccountState::default() });
    let erased = EntityRecord { vacant: true, moves: 1, session: 9, account, ..body(2, "") };
    store.write(1, vec![(Key::Resting(PlayerId(2)), Some(Kind::Resting(erased.clone())))]);
    store.ask(Request::SetHalt(Some("a test".into())));
    crate::repair(&store, (BUILD, &spec()), 7, |_| Ok(())).await.unwrap();
    assert_eq!(store.bodies(2).await, [Kind::Resting(erased)]);
    assert_fails(store.export_player(2).await, "or erased");
}
