//! The viewers of each client version. A version has its own caches while it has viewers, so its records
//! are encoded once for all of them, and a version that nobody speaks costs nothing.

use std::borrow::Cow;

use zoneweave::codec::{ClientVersion, is_whole_at};
use zoneweave::{Game, State, Tick};
use zoneweave_engine::{PublicWorld, Slot};
use zoneweave_wire::forms::{downgrade, downgrade_encoded};

use super::views::Views;
use super::writer::Writer;

/// Which of the game's types a client version has all of. Those need no downgrade.
#[derive(Clone, Copy)]
pub struct WholeTypes {
    pub predicted: bool,
    pub public: bool,
    pub private: bool,
}

/// Turns the game's events, as the zone encodes them, into what one client version is sent.
#[derive(Clone, Copy)]
pub struct EventForms {
    version: ClientVersion,
    is_whole: bool,
    downgrade: fn(&[u8], ClientVersion) -> Option<Vec<u8>>,
}

impl EventForms {
    pub fn of<E: State>(version: ClientVersion) -> EventForms {
        EventForms {
            version,
            is_whole: is_whole_at::<E>(version),
            downgrade: downgrade_encoded::<E>,
        }
    }

    pub fn version(&self) -> ClientVersion {
        self.version
    }

    /// Gives `None` for an event that has no form.
    pub fn get<'a>(&self, event: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        if self.is_whole {
            return Some(event.into());
        }
        (self.downgrade)(event, self.version).map(Cow::Owned)
    }
}

pub struct VersionGroup {
    pub events: EventForms,
    pub writer: Writer,
    version: ClientVersion,
    viewers: usize,
    /// By slot, the hash of the last state that was checked for a form. It is `None` if all states have one.
    checked: Option<Vec<Option<u64>>>,
}

impl VersionGroup {
    fn new<G: Game>(version: ClientVersion, now: Tick) -> VersionGroup {
        let whole = WholeTypes {
            predicted: is_whole_at::<G::Predicted>(version),
            public: is_whole_at::<G::Public>(version),
            private: is_whole_at::<G::Private>(version),
        };
        let mut writer = Writer::new(version, whole);
        writer.begin_tick(now);
        let (events, checked) =
            (EventForms::of::<G::Event>(version), (!whole.public).then(Vec::new));
        VersionGroup { events, writer, version, viewers: 0, checked }
    }

    pub fn version(&self) -> ClientVersion {
        self.version
    }

    /// Tells `views` which of these entities have no form in the version.
    fn check_forms<P: State>(
        &mut self,
        slots: &[Slot],
        public_world: &PublicWorld<P>,
        views: &mut Views,
    ) {
        let Some(checked) = &mut self.checked else { return };
        checked.resize(checked.len().max(public_world.latest_numbers().len()), None);
        for &slot in slots {
            let latest = public_world[slot].history.latest();
            if checked[slot].replace(latest.state_hash) != Some(latest.state_hash) {
                // A stand-in is the game's code, and may hang.
                let is_formless = || downgrade(latest.state.clone(), self.version).is_none();
                views.set_formless(slot, self.version, public_world.watch(slot, is_formless));
            }
        }
    }
}

#[derive(Default)]
pub struct VersionGroups(Vec<VersionGroup>);

impl VersionGroups {
    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut VersionGroup> {
        self.0.iter_mut()
    }

    /// The group of an open view's version.
    #[inline]
    pub fn get_mut(&mut self, version: ClientVersion) -> &mut VersionGroup {
        let group = self.0.iter_mut().find(|group| group.version == version);
        group.expect("a viewer's version has a group")
    }

    /// Drops the groups that have emptied, and finds the entities that have lost or gained a form.
    pub fn begin_tick<P: State>(&mut self, public_world: &PublicWorld<P>, views: &mut Views) {
        for group in self.0.extract_if(.., |group| group.viewers == 0) {
            views.forget_version(group.version);
        }
        for group in &mut self.0 {
            group.writer.begin_tick(public_world.tick());
            group.check_forms(public_world.touched(), public_world, views);
        }
    }

    /// Call it before a view is opened.
    pub fn add_viewer<G: Game>(
        &mut self,
        version: ClientVersion,
        public_world: &PublicWorld<G::Public>,
        views: &mut Views,
    ) {
        if self.0.iter().all(|group| group.version != version) {
            let mut group = VersionGroup::new::<G>(version, public_world.tick());
            if group.checked.is_some() {
                let slots = Vec::from_iter(public_world.replicas().map(|(slot, _)| slot));
                group.check_forms(&slots, public_world, views);
                views.apply_form_changes();
            }
            self.0.push(group);
        }
        self.get_mut(version).viewers += 1;
    }

    pub fn remove_viewer(&mut self, version: ClientVersion) {
        self.get_mut(version).viewers -= 1;
    }
}
