//! Which of a view's recent datagrams have been applied.

/// The highest datagram number applied, and a bit for each of the 32 before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AckWindow(Option<(u16, u32)>);

impl AckWindow {
    /// The `number` and `earlier` of an ack.
    pub fn get(self) -> (u16, u32) {
        self.0.unwrap_or_default()
    }

    /// The window with one more datagram, unless that is a duplicate or too old to acknowledge.
    pub fn with(self, number: u16) -> Option<AckWindow> {
        let Some((highest, earlier)) = self.0 else { return Some(AckWindow(Some((number, 0)))) };
        match number.wrapping_sub(highest).cast_signed() {
            ahead @ 1.. => {
                let shifted = (u64::from(earlier) << 1 | 1).unbounded_shl(ahead as u32 - 1);
                Some(AckWindow(Some((number, shifted as u32))))
            }
            behind @ -32..=-1 => {
                let bit = 1 << (-behind - 1);
                (earlier & bit == 0).then_some(AckWindow(Some((highest, earlier | bit))))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_datagram_is_taken_once_across_the_wrap_and_only_within_the_window() {
        let window = AckWindow::default().with(u16::MAX).unwrap().with(1).unwrap();
        assert_eq!(window.get(), (1, 0b10));
        let window = window.with(0).unwrap();
        assert_eq!(window.get(), (1, 0b11));
        assert_eq!([0, 1, u16::MAX].map(|number| window.with(number)), [None; 3]);
        let window = window.with(40).unwrap();
        assert!(window.with(8).is_some() && window.with(7).is_none());
    }
}
