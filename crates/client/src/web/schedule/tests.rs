//! The schedule against a model of the browsers, in virtual time.

use super::*;

const FRAME_US: u64 = 50 * MS;
/// When Chromium 156 sends a handshake's first packet and a STUN check, counted from their start.
const HANDSHAKE_SENDS_MS: [u64; 4] = [0, 300, 900, 2_100];
const CHECK_SENDS_MS: [u64; 4] = [0, 250, 750, 1_750];

#[derive(Clone, Copy, PartialEq)]
enum Browser {
    Chromium,
    ChromiumWithoutWebRtc,
    Firefox,
}

struct Page {
    browser: Browser,
    schedule: Schedule,
    penalties: Penalties,
    now_us: u64,
    /// The browser's own count: when each handshake that has not succeeded was asked for.
    failures_us: Vec<u64>,
    dialed: Vec<usize>,
}

impl Page {
    fn new(browser: Browser, gateways: usize, first: usize) -> Page {
        let (schedule, penalties) = (Schedule::new(gateways, first), Penalties::default());
        Page { browser, schedule, penalties, now_us: 0, failures_us: vec![], dialed: vec![] }
    }

    /// The longest that Chromium would hold back a handshake now.
    fn throttle_us(&self) -> u64 {
        let recent = self.failures_us.iter().filter(|at_us| self.now_us < **at_us + 304 * SECOND);
        match recent.count() {
            0 => 0,
            _ if self.browser == Browser::Firefox => 0,
            count => (15 * MS) << (count.min(13) - 1),
        }
    }

    /// Wants a connection through an outage, and gives how long after its end one opened.
    fn connect(&mut self, outage_us: u64, is_up: impl Fn(usize) -> bool) -> u64 {
        let (end_us, mut running) = (self.now_us + outage_us, Vec::new());
        let is_throttled = self.browser != Browser::Firefox;
        loop {
            while let Some(step) =
                self.schedule.poll(self.now_us, is_throttled.then_some(&mut self.penalties))
            {
                let (gateway, start_us, sends_ms) = match step {
                    Step::StunCheck(_) if self.browser != Browser::Chromium => continue,
                    Step::StunCheck(gateway) => (gateway, self.now_us, CHECK_SENDS_MS),
                    Step::Handshake(gateway) => {
                        let start_us = self.now_us + self.throttle_us();
                        self.failures_us.push(self.now_us);
                        self.dialed.push(gateway);
                        (gateway, start_us, HANDSHAKE_SENDS_MS)
                    }
                };
                let mut sends_us = sends_ms.iter().map(|after_ms| start_us + after_ms * MS);
                let heard_us = sends_us.find(|at_us| *at_us >= end_us && is_up(gateway));
                running.extend(heard_us.map(|heard_us| (heard_us, self.now_us, step)));
            }
            self.now_us += FRAME_US;
            assert!(self.now_us < end_us + 100 * SECOND, "it never connects");
            for (_, began_us, step) in running.extract_if(.., |(at_us, ..)| *at_us < self.now_us) {
                if let Step::StunCheck(gateway) = step {
                    self.schedule.handle_answer(gateway, &mut self.penalties);
                } else {
                    self.failures_us.retain(|other_us| *other_us != began_us);
                    let penalties = is_throttled.then_some(&mut self.penalties);
                    self.schedule.handle_opened(began_us, penalties);
                    return self.now_us - end_us;
                }
            }
        }
    }
}

#[test]
fn a_page_is_back_soon_after_each_of_many_outages_of_any_length() {
    for browser in [Browser::Chromium, Browser::Firefox] {
        for (gateways, outage_s) in [1, 3, 8].into_iter().flat_map(|n| (1..60).map(move |s| (n, s)))
        {
            let mut page = Page::new(browser, gateways, 0);
            page.connect(0, |_| true);
            for round in 0..10 {
                page.now_us += 5 * SECOND;
                let late_us = page.connect(outage_s * SECOND, |_| true);
                assert!(late_us < 4 * SECOND, "{late_us} us after outage {round} of {outage_s} s");
            }
        }
    }
}

#[test]
fn without_stun_checks_chromium_is_back_soon_after_one_outage_and_late_after_a_second() {
    for outage_s in 1..=45 {
        let mut page = Page::new(Browser::ChromiumWithoutWebRtc, 1, 0);
        let late_us = page.connect(outage_s * SECOND, |_| true);
        assert!(late_us < 5 * SECOND, "{late_us} us after {outage_s} s");
    }
    let mut page = Page::new(Browser::ChromiumWithoutWebRtc, 1, 0);
    page.connect(45 * SECOND, |_| true);
    assert!(page.connect(45 * SECOND, |_| true) > 5 * SECOND);
}

#[test]
fn the_one_live_gateway_is_found_wherever_the_page_starts() {
    for browser in [Browser::Chromium, Browser::ChromiumWithoutWebRtc, Browser::Firefox] {
        for first in 0..6 {
            let mut page = Page::new(browser, 6, first);
            assert!(page.connect(0, |gateway| gateway == 4) < 4 * SECOND);
        }
    }
}

#[test]
fn healthy_gateways_get_one_handshake_each_in_turn() {
    for browser in [Browser::Chromium, Browser::Firefox] {
        let mut page = Page::new(browser, 3, 7);
        (0..4).for_each(|_| _ = page.connect(0, |_| true));
        assert_eq!(page.dialed, [1, 2, 0, 1]);
    }
}

#[test]
fn a_page_that_moves_to_a_network_that_drops_stun_checks_still_connects() {
    let mut page = Page::new(Browser::Chromium, 1, 0);
    page.connect(20 * SECOND, |_| true);
    page.browser = Browser::ChromiumWithoutWebRtc;
    assert!(page.connect(0, |_| true) < UNCHECKED_RETRY_US + SECOND);
}

#[test]
fn a_gateway_that_answers_stun_checks_and_refuses_handshakes_is_dialed_seldom() {
    let (mut schedule, mut penalties) = (Schedule::new(1, 0), Penalties::default());
    for now_us in (0..60 * SECOND).step_by(FRAME_US as usize) {
        if schedule.poll(now_us, Some(&mut penalties)) == Some(Step::StunCheck(0)) {
            schedule.handle_answer(0, &mut penalties);
        }
    }
    assert_eq!(penalties.failures_us.len(), 11);
}

#[test]
fn after_a_gateway_that_won_a_race_comes_the_one_that_lost_it() {
    let mut schedule = Schedule::new(2, 0);
    assert_eq!(schedule.poll(0, None), Some(Step::Handshake(0)));
    assert_eq!(schedule.poll(STAGGER_US, None), Some(Step::Handshake(1)));
    schedule.handle_opened(0, None);
    schedule.handle_chosen(0);
    assert_eq!(schedule.poll(SECOND, None), Some(Step::Handshake(1)));
}
