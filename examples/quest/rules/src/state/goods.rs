//! Items and coins, and the terms on which they are traded.

use zoneweave::{PlayerId, State, Tick};

#[derive(State, Clone, Debug, PartialEq)]
pub struct Item {
    pub name: String,
    pub runes: Vec<String>,
}

impl Item {
    pub fn new(name: &str, runes: &[&str]) -> Item {
        Item { name: name.into(), runes: runes.iter().map(|rune| rune.to_string()).collect() }
    }
}

#[derive(State, Clone, Debug, PartialEq)]
pub struct Deal {
    pub seller: PlayerId,
    pub buyer: PlayerId,
    pub goods: Vec<Item>,
    pub price: Vec<Item>,
}

#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Goods {
    pub coins: u64,
    pub items: Vec<Item>,
}

impl Goods {
    pub fn coins(coins: u64) -> Goods {
        Goods { coins, items: Vec::new() }
    }

    pub fn item(item: Item) -> Goods {
        Goods { coins: 0, items: vec![item] }
    }

    pub fn is_empty(&self) -> bool {
        self.coins == 0 && self.items.is_empty()
    }
}

/// Why goods came unasked.
#[derive(State, Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Outbid,
    Won,
    Sold,
    Unsold,
    /// The hero was the last to leave a guild, and gets its bank.
    Disbanded,
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub least_bid: u64,
    /// A bid of this much wins at once.
    pub buyout: Option<u64>,
    pub seconds: u32,
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub struct LotId {
    pub market: u32,
    pub number: u64,
}

/// An item that is up for auction. The market holds the item, and the coins of the best bid.
#[derive(State, Clone, Debug, PartialEq)]
pub struct Lot {
    pub id: LotId,
    pub seller: PlayerId,
    pub item: Item,
    pub terms: Terms,
    pub ends: Tick,
    pub best: Option<Bid>,
}

impl Lot {
    /// The least that the next bid can be.
    pub fn price(&self) -> u64 {
        self.best.map_or(self.terms.least_bid, |best| best.coins.saturating_add(1))
    }
}

#[derive(State, Clone, Copy, Debug, PartialEq)]
pub struct Bid {
    pub bidder: PlayerId,
    pub coins: u64,
}

/// Asks a market for a page of its lots, oldest first.
#[derive(State, Clone, Debug, Default, PartialEq)]
pub struct Search {
    /// An item's name, or `None` for any item.
    pub item: Option<String>,
    pub max_price: Option<u64>,
    /// The number of the last lot of the page before, or 0.
    pub after: u64,
}

/// What goes into the ledger. It outlives an erased hero, so it has their number and never their name.
#[derive(State, Clone, Debug, PartialEq)]
pub enum Entry {
    Granted { item: String },
    Minted { coins: u64 },
    Sold { item: Item, seller: PlayerId, buyer: PlayerId, coins: u64 },
    Erased(Goods),
}
