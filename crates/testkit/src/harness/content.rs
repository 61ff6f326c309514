//! The [`Harness`]'s hooks for whole zones: `populate`, `patch` and `loaded`.

use zoneweave::Game;
use zoneweave_engine::SiteHook;

use super::Harness;
use crate::Plan;

impl<G: Game> Harness<G> {
    /// As [`new`](Harness::new), but it runs no patch above this version. Play in that world, and then
    /// try the next [`patch`](Harness::patch) on it.
    ///
    /// # Panics
    /// If the version is not from 1 to [`Game::CONTENT_VERSION`].
    #[track_caller]
    pub fn at_content_version(plan: Plan, version: u32) -> Self {
        assert!(
            (1..=G::CONTENT_VERSION).contains(&version),
            "the game has no content version {version}"
        );
        let mut harness = Harness { content_version: version, ..Harness::empty(plan) };
        let mut hooks = vec![SiteHook::Populate];
        hooks.extend((2..=version).map(SiteHook::Patch));
        hooks.push(SiteHook::Loaded);
        harness.run_site_hooks(&hooks);
        harness
    }

    /// Runs the next [`Game::patch`] for every zone, as a deploy does.
    ///
    /// # Panics
    /// If all have run.
    #[track_caller]
    pub fn patch(&mut self) {
        assert!(self.content_version < G::CONTENT_VERSION, "every patch has run");
        self.content_version += 1;
        self.run_site_hooks(&[SiteHook::Patch(self.content_version)]);
    }

    /// Runs [`Game::loaded`] for every zone, which brings back what has despawned from its spawn points.
    pub fn loaded(&mut self) {
        self.run_site_hooks(&[SiteHook::Loaded]);
    }

    fn run_site_hooks(&mut self, hooks: &[SiteHook]) {
        self.tick_with(|zone| {
            for ground in zone.world().setting().info.layout().zones() {
                hooks.iter().for_each(|hook| zone.world_mut().run_site_hook_on(ground, hook));
            }
            zone.run_inputs(None);
        });
    }
}
